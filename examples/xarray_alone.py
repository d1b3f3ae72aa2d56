"""Read a Darcy store with xarray, and no opbench: `python xarray_alone.py darcy.zarr`."""

import sys

import numpy as np
import xarray

train = xarray.open_zarr(sys.argv[1], group="train", chunks=None)

# Mode j is 1, sqrt(2) sin(2 pi k x) or sqrt(2) cos(2 pi k x) on each axis, with k = (j + 1) // 2.
point = xarray.DataArray([0.25, 0.5], dims="y_component")
j = train.y_index
angle = 2 * np.pi * ((j + 1) // 2) * point
factors = xarray.where(
    j == 0, 1, np.sqrt(2) * xarray.where(j % 2 == 1, np.sin(angle), np.cos(angle))
)
u = xarray.dot(train.y_clean * train.y_weight, factors.prod("y_component"), dim="y_mode")

print(f"the first solution at (0.25, 0.5) is {u[0].item():.6f}")
