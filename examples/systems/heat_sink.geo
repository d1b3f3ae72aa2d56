// gmsh -2 heat_sink.geo
SetFactory("OpenCASCADE");
Rectangle(1) = {0, 0, 0, 2, 1};
Disk(2) = {1, 0.5, 0, 0.25};
BooleanDifference(3) = { Surface{1}; Delete; }{ Surface{2}; Delete; };
Mesh.MeshSizeMax = 0.125;
Mesh.MeshSizeFromCurvature = 24;

base() = Curve In BoundingBox{-0.01, -0.01, -1, 2.01, 0.01, 1};
bore() = Curve In BoundingBox{0.7, 0.2, -1, 1.3, 0.8, 1};
fins() = Curve{:};
fins() -= {base(), bore()};
Physical Curve("base") = base();
Physical Curve("bore") = bore();
Physical Curve("fins") = fins();
Physical Surface("metal") = {3};
