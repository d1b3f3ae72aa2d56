"""The MATLAB files of the FNO paper: coeff and sol, or in time a, u and t."""

import math
from functools import partial
from pathlib import Path

import numpy as np

from opbench.base.limits import readable
from opbench.errors import InputError
from opbench.exchange.arrays import Files, Splits
from opbench.loader import Dataset

MAX_BYTES = 2**31  # of an array, in the version of the format that scipy reads


def files(splits: Splits, out: Path) -> Files:
    (data,) = splits.values()
    if data.metadata.x.functions > 1 or len(data.channels["y"]) > 1:
        raise InputError("The FNO paper's files have one channel a side; use another --format.")
    size = math.prod(data.shape("y")) * np.dtype(data.dtype).itemsize
    if size >= MAX_BYTES:
        raise InputError(
            f"A .mat array holds {readable(MAX_BYTES)}, and these outputs take {readable(size)}; "
            "lower --n or --grid."
        )
    return {out: partial(_write, data)}


def _write(data: Dataset, path: Path) -> None:
    from scipy.io import savemat

    x, y, frames = data.x[:, 0], data.y[:, 0], len(data.times)
    arrays = {"coeff": x, "sol": y}
    if frames:  # Burgers has one frame and no axis for it
        arrays = {"a": x, "u": np.moveaxis(y, 1, -1) if frames > 1 else y[:, 0], "t": data.times}
    with path.open("wb") as file:
        savemat(file, arrays)
