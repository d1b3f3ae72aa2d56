"""Milliseconds a sample to decode, solve and encode a system. Usage: time_system.py RECIPE N"""

import json
import sys
import time

from opbench.access.describe import describe
from opbench_generators.operators import make_operator


def main(recipe, n):
    resolved = describe(recipe).origin.resolved
    operator = make_operator(resolved)
    first, *batches = (resolved.draw(0, "train", own) for own in operator.batches(int(n)))
    operator(first)
    began = time.perf_counter()
    count = sum(len(operator(x).y) for x in batches)
    print(json.dumps({"ms": 1e3 * (time.perf_counter() - began) / count}))


if __name__ == "__main__":
    main(*sys.argv[1:])
