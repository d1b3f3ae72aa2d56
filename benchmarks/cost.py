"""Label error against cost, for our solvers and the peers."""

from harness import generation, result, script

DARCY_MESHES = [(2, 6), (3, 6), (4, 6), (5, 6), (6, 7)]  # degree, and cells
TOLERANCES = [1e-8, 1e-10]  # beyond those, the mesh is left to opbench
PEER_MESHES = [(2, 6), (3, 6), (4, 7), (5, 9), (6, 10)]
SPECTRAL_GRIDS = [(8, 1e-3), (12, 1e-4), (16, 1e-5), (24, 3e-7), (32, 1e-8), (48, 1e-10)]
OBSTACLE_CELLS = {32: 4096, 64: 2048, 128: 1024, 256: 256}  # and how many samples to time


def pinned(recipe, n, modes, **keywords):
    """A mesh is solved only as far as its own error is worth."""
    keywords["set"] = {"output.modes": modes}
    error = generation(recipe, 1, **keywords)["label_error"]
    return generation(recipe, n, tolerance=3 * error, **keywords)


def our_darcy(n, solver):
    runs = [pinned("darcy", n, 835, degree=p, cells=k, solver=solver) for p, k in DARCY_MESHES]
    return runs + [generation("darcy", n // 4, tolerance=t, solver=solver) for t in TOLERANCES]


def measure():
    darcy = {
        "opbench": our_darcy(16_384, "batched"),
        "opbench, dolfinx solver": our_darcy(512, "dolfinx"),
        "tuned dolfinx loop": [
            result(script("peers/darcy_dolfinx.py", "tuned", "--degree", degree, "--cells", cells))
            for degree, cells in PEER_MESHES
        ],
        "spectral script": [
            result(script("peers/darcy_spectral.py", *setting)) for setting in SPECTRAL_GRIDS
        ],
    }
    batched = [pinned("obstacle", n, 4096, cells=cells) for cells, n in OBSTACLE_CELLS.items()]
    obstacle = {
        "opbench": batched,
        "opbench, dolfinx solver": [
            pinned("obstacle", n // 32, 4096, cells=cells, solver="dolfinx")
            for cells, n in OBSTACLE_CELLS.items()
        ],
        # It reports no label error, so it is given ours on the same mesh.
        "PETSc": [
            run | result(script("peers/obstacle_petsc.py", "--size", cells, "--n", n // 32))
            for run, (cells, n) in zip(batched, OBSTACLE_CELLS.items(), strict=True)
        ],
    }
    return {"Darcy": darcy, "Obstacle": obstacle}
