"""Time `opbench.operator`, in milliseconds a sample. Usage: time_operator.py RECIPE N [KEYS]."""

import json
import sys
import time

import opbench


def milliseconds(work, count):
    work()
    began = time.perf_counter()
    work()
    return 1e3 * (time.perf_counter() - began) / count


def main(recipe, n, keys="{}"):
    n = int(n)
    data = opbench.load(recipe, n=n, set=json.loads(keys))
    op, x, y, few = opbench.operator(data), data.x, data.y, data.x[: max(2, n // 16)]
    figures = {
        "value": milliseconds(lambda: op(x), n),
        "gradient": milliseconds(lambda: op.vjp(x, op(x) - 0.5 * y), n),
        "alone": milliseconds(lambda: [op(sample) for sample in few], len(few)),
        # Another call first, so that no solution is remembered.
        "jacobian": milliseconds(lambda: (op(x[:1]), op.jacobian(few, 32, 32)), len(few)),
        "residual": milliseconds(lambda: op.residual(x, y), n),
        "checked": milliseconds(lambda: op.error(x), n),
    }
    print(json.dumps(figures | {"label_error": data.metadata.label_error}))


if __name__ == "__main__":
    main(*sys.argv[1:])
