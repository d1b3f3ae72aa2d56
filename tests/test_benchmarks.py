"""The peers that opbench is timed against give its answers. Nothing is timed here."""

import json
import sys

import opbench
from support import PROJECT, SMALL, run


def test_the_peer_solvers_give_our_labels():
    found = json.loads(run(sys.executable, PROJECT / "benchmarks/check_peers.py").stdout)
    assert found["spectral"] < 2e-6
    assert found["dolfinx"] < 2e-6
    assert found["adjoint"] < 2e-6
    assert found["petsc"] < 1e-3
    assert max(found[name] for name in ("poisson", "helmholtz", "elasticity")) < 2e-3


def test_each_functions_peer_gives_its_answer(tmp_path):
    for recipe in ("darcy", "darcy-smooth", "darcy-3d", "obstacle"):
        opbench.generate(recipe, n=100, **SMALL)
    checked = run(sys.executable, PROJECT / "benchmarks/time_function.py", "--check", 100, tmp_path)
    assert len(checked.stdout.splitlines()) > 20
