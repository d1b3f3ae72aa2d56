"""Why `lipschitz-fles` is not trained as it stands: three ways to fit the same FLES network."""

import numpy as np

import opbench
from harness import fill
from opbench.baselines import approximators, lipschitz

exact = approximators.floor_exponential_step


def straight_through(values):
    """The exact values, with ReLU's gradient in place of zero."""
    return exact(values) + values.relu() - values.relu().detach()


def by_descent(train, unit):
    class Rounded(lipschitz.Network):
        def __init__(self, arrays):
            super().__init__(arrays)
            self.rewrite_as_fles(arrays["scale"] * train.x_unit[:, : len(arrays["scale"])])

        def rewrite_as_fles(self, x):
            if not self.is_fles:
                super().rewrite_as_fles(x)

    plain, lipschitz.Network, lipschitz.floor_exponential_step = lipschitz.Network, Rounded, unit
    model = lipschitz.fit(train, "fles")
    lipschitz.Network, lipschitz.floor_exponential_step = plain, exact
    return model


if __name__ == "__main__":
    train, val = opbench.load("obstacle-1d", n=1000), opbench.load("obstacle-1d", "val")
    rewritten = lipschitz.fit(train, "fles")
    unrounded = type(rewritten)("lipschitz", rewritten.arrays | {"is_fles": np.array(False)}, 0)
    models = {
        "gradient descent, which reaches only the last layer": by_descent(train, exact),
        "descent with ReLU's gradient in place of zero": by_descent(train, straight_through),
        "trained as a ReLU network, and rewritten": rewritten,
        "that ReLU network itself": unrounded,
    }
    rows = [(way, f"{opbench.score(model(val), val).mse:.1e}") for way, model in models.items()]
    fill("baselines.md", "fles", ["how it is fitted", "validation MSE"], rows)
