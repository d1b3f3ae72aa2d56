# Everything: both solvers, MPI, torch, and the tools that `make test` runs.
name: opbench
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - hatchling
  # solvers
  - fenics-dolfinx=0.11
  - dolfinx_mpc=0.11
  - petsc4py
  - mpich
  - mpi4py
  - numba
  - libblas=*=*openblas  # faster than MKL on AMD processors
  # the rest of pyproject.toml's dependencies
  - filelock
  - fsspec
  - google-crc32c
  - h5netcdf
  - h5py
  - humanize
  - matplotlib-base
  - meshio
  - platformdirs
  - psutil
  - pydantic
  - pylatexenc
  - python-xxhash
  - pywavelets
  - scipy
  - tenacity
  - threadpoolctl
  - tqdm
  - xarray
  - zarr
  - pytorch-cpu
  # checks
  - aiohttp  # with requests, for stores over HTTP
  - requests
  - hypothesis
  - mypy
  - pyamg  # a peer
  - pytest
  - pytest-timeout
  - pytest-xdist
  - ruff
  # the manual
  - mkdocs=1.6
  - mkdocs-material
  - mkdocstrings-python
  - pip:
      - einops  # for The Well's loader, which the Makefile installs
      - exponax
      - import-linter
      - jax
      - latex2mathml
      - mlcroissant
      - neuraloperator>=2
      - pytorch-optimizer>=4.1
      - torch-geometric
