"""Milliseconds a sample for `opbench.generate`, everything included, once it has warmed up.

Usage: time_generation.py RECIPE N FOLDER [KEYWORDS AS JSON]
"""

import json
import os
import shutil
import sys
import time
from pathlib import Path

import opbench
from opbench.base.launcher import is_first


def main(recipe, n, folder, keywords="{}"):
    options = {"n_val": 0, "n_test": 0, "progress": False, **json.loads(keywords)}
    # Resolving is done once for a dataset of any size, so the timed run extends this store.
    store = opbench.generate(recipe, n=1, out=Path(folder, "timed.zarr"), **options)
    label_error = opbench.info(store)["label_error"]
    os.sync()  # or the kernel would still be writing an earlier run's files
    began = time.perf_counter()
    opbench.generate(recipe, n=n, out=store, **options)
    milliseconds = 1e3 * (time.perf_counter() - began) / int(n)
    if is_first():
        shutil.rmtree(folder)
        print(json.dumps({"ms": milliseconds, "label_error": label_error}))


if __name__ == "__main__":
    main(*sys.argv[1:])
