"""Peer: torch-fem on darcy-dirichlet, for a solution and its gradient by the permeability.

Usage: darcy_torchfem.py CELLS. It needs `pip install torch-fem`. The elements are Q1, each with the
permeability at its centre, and the solver is the direct one.
Only building the model, solving and the backward pass are timed. Prints one line of JSON.
"""

import json
import sys
import time

import numpy as np
import torch
from torchfem import PlanarHeat
from torchfem.materials import IsotropicConductivity2D
from torchfem.mesh import rect_quad

import opbench

SAMPLES = 8


def main(cells):
    torch.set_default_dtype(torch.float64)
    data = opbench.load("darcy-dirichlet", "val", SAMPLES, dtype="float64")
    nodes, elements = rect_quad(cells + 1, cells + 1)
    at_nodes, centres = data.at_points(nodes.numpy()), nodes[elements].mean(1).numpy()
    load = torch.tensor(at_nodes.source.T) / cells**2
    walls = ((nodes < 1e-9) | (nodes > 1 - 1e-9)).any(1, keepdim=True)
    times, errors = [], []
    for permeability, truth in zip(data.at_points(centres).x[:, 0], at_nodes.y[:, 0], strict=True):
        kappa = torch.tensor(permeability, requires_grad=True)
        start = time.perf_counter()
        model = PlanarHeat(nodes, elements, IsotropicConductivity2D(kappa))
        model.constraints, model.heat_flux = walls, load
        u = model.solve(method="direct", differentiable_parameters=kappa)[0][:, 0]
        u.square().sum().backward()
        times.append(time.perf_counter() - start)
        errors.append(np.linalg.norm(u.detach().numpy() - truth) / np.linalg.norm(truth))
    label_error = float(np.sqrt(np.mean(np.square(errors))))
    print(json.dumps({"ms": 1e3 * float(np.median(times)), "label_error": label_error}))


if __name__ == "__main__":
    main(int(sys.argv[1]))
