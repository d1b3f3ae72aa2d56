#!/usr/bin/env bash
# Installs a built wheel with pip alone, and runs the main command in another folder. Then does
# the same for the lowest version of each dependency that pyproject.toml allows.
set -euo pipefail
project=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"${PYTHON:-python3}" -m venv venv
venv/bin/pip wheel --quiet --no-deps --wheel-dir wheels "$project"
venv/bin/pip install --quiet wheels/*.whl

# With only the environment on PATH there is no compiler, and no MPI.
alone() { env PATH="$scratch/venv/bin" OPBENCH_CACHE="$scratch/cache" "$@"; }
alone opbench generate darcy --n 10000
alone python - <<'PYTHON'
import opbench, xarray

train = opbench.load("darcy.zarr", noisy=True)
assert (xarray.open_zarr("darcy.zarr", group="train").y_noisy.values == train.y).all()
fields = opbench.load("obstacle", n=16).on_grid(128)
assert (fields.y >= fields.x).all()
assert opbench.load("navier-stokes", n=2).windows().shape("x")[0] == 80
for recipe in ("darcy", "obstacle-nonlinear", "poisson", "darcy-channel", "darcy-lshape"):
    op, x = opbench.operator(recipe), opbench.load(recipe, n=2).x
    assert op.vjp(x, op(x)).any() and op.residual(x, op(x)).max() < op.tolerance
PYTHON
status=0
alone opbench generate darcy --solver dolfinx --out other.zarr || status=$?
test "$status" -eq 2
test ! -e other.zarr
test "$(alone opbench generate darcy --set measure.radius=50 --out other.zarr 2>&1 | wc -l)" -eq 1

venv/bin/pip install --quiet uv
"${PYTHON:-python3}" -m venv --without-pip lowest
install() { venv/bin/uv pip install --quiet --python lowest/bin/python "$@"; }
install --resolution lowest-direct --requirements "$project/pyproject.toml"
install wheels/*.whl aiohttp hypothesis pytest pytest-timeout requests
# The recipes that are left out are variants, which call no other part of any library.
OMP_NUM_THREADS=1 lowest/bin/pytest --quiet -p no:cacheprovider \
    -k 'not (3d or darcy-fno or darcy-rough or darcy-smooth or stokes-fno or kuramoto or helmholtz)' \
    "$project"/tests/test_{libraries,registry,noise}.py
echo "The pip install works, on the newest and the lowest versions."
