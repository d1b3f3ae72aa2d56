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


def test_each_kind_of_specialists_script_is_as_accurate_as_we_are():
    code = """
import sys; sys.path.insert(0, sys.argv[1])
import specialists
for name in sys.argv[2:]:
    run = specialists.Race(name, 8).run(**specialists.CASES[name].setting)
    print(run["error"] / run["ours"])
"""
    names = [
        "darcy-dirichlet",
        "darcy-rough",
        "obstacle-1d",
        "helmholtz",
        "regression",
        "singular-values",
    ]
    ratios = run(sys.executable, "-c", code, PROJECT / "benchmarks/peers", *names).stdout.split()
    assert len(ratios) == len(names)
    assert max(map(float, ratios)) < 2


def test_each_functions_peer_gives_its_answer(tmp_path):
    for recipe in ("darcy", "darcy-smooth", "darcy-3d", "obstacle"):
        opbench.generate(recipe, n=100, **SMALL)
    checked = run(sys.executable, PROJECT / "benchmarks/time_function.py", "--check", 100, tmp_path)
    assert len(checked.stdout.splitlines()) > 20
