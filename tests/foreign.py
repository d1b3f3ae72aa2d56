"""Fields to save as other people would, and importing them."""

from pathlib import Path

import numpy as np

import opbench

random = np.random.default_rng(0)


def smooth(n, *shape):
    """Independent fields of a few waves, which are not alike along the axes."""
    axes = np.meshgrid(*(np.arange(side) / side for side in shape), indexing="ij")
    phases = (sum(k * random.normal() * x for k, x in enumerate(axes, 2)) for _ in range(12))
    waves = np.array([np.sin(phase + random.normal()) for phase in phases])
    return np.tensordot(random.normal(size=(n, len(waves))), waves, 1).astype("f4")


def save(path, n=3, shape=(16, 16), **others):
    Path(path).parent.mkdir(exist_ok=True)
    arrays = {"a": smooth(n, *shape), "u": smooth(n, *shape)} | others
    np.savez(path, **arrays)
    return arrays


def imported(files, **options):
    return opbench.load(
        opbench.import_fields(files, "in.zarr", overwrite=True, **options)
    ).on_grid()
