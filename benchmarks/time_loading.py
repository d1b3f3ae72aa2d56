"""Microseconds a sample for shuffled epochs of 64 x 64 fields, or the memory that one takes.

Usage: time_loading.py peer|dataloader|batches|memory PATH
"""

import json
import resource
import sys
import time

import opbench

BATCH = 64


class Rows:
    """The peer: one h5py row for each item, through handles that it keeps open."""

    def __init__(self, path):
        import h5py

        self.file = h5py.File(path)
        self.x, self.y = self.file["train/x"], self.file["train/y"]

    def __len__(self):
        return len(self.x)

    def __getitem__(self, index):
        return {"x": self.x[index][None], "y": self.y[index][None]}


def main(way, path):
    load = opbench.load
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    data = Rows(path) if way == "peer" else load(path).on_grid(64)

    def epoch(number):
        if way in ("batches", "memory"):
            return data.batches(BATCH, epoch=number)
        from torch.utils.data import DataLoader

        return DataLoader(data, BATCH, shuffle=True)

    for number in range(1 if way == "memory" else 2):  # the first warms any cache
        began = time.perf_counter()
        assert sum(len(batch["x"]) for batch in epoch(number)) == len(data)
    seconds = time.perf_counter() - began
    grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    print(json.dumps({"us": 1e6 * seconds / len(data), "MB": grown * 1024 / 1e6}))


if __name__ == "__main__":
    main(*sys.argv[1:])
