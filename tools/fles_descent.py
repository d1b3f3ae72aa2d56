"""Why `lipschitz-fles` is not trained as it stands: three ways to fit the same FLES network."""

from dataclasses import replace

import numpy as np

import opbench
from opbench.baselines import lipschitz, training, vector_network
from opbench.baselines.approximators import floor_exponential_step
from pages import fill


def straight_through(values):
    """The exact values, with ReLU's gradient in place of zero."""
    return floor_exponential_step(values) + values.relu() - values.relu().detach()


def by_descent(train, unit):
    arrays, pairs, inputs = lipschitz.prepare(train, "fles", N=None, symmetric=True)
    with training.seeded(train):
        network = lipschitz.Network(arrays)
    network.rewrite_as_fles(inputs)
    network.fles_unit = unit
    effort = vector_network.train(network, pairs, lipschitz.METHOD, train, None, None)
    return lipschitz.as_model(network, arrays, effort)


if __name__ == "__main__":
    train, val = opbench.load("obstacle-1d", n=1000), opbench.load("obstacle-1d", "val")
    rewritten = lipschitz.fit(train, "fles")
    unrounded = replace(rewritten, arrays=rewritten.arrays | {"is_fles": np.array(False)})
    models = {
        "gradient descent, which reaches only the last layer": by_descent(
            train, floor_exponential_step
        ),
        "descent with ReLU's gradient in place of zero": by_descent(train, straight_through),
        "trained as a ReLU network, and rewritten": rewritten,
        "that ReLU network itself": unrounded,
    }
    rows = [(way, f"{opbench.score(model(val), val).mse:.1e}") for way, model in models.items()]
    fill("baselines.md", "fles", ["how it is fitted", "validation MSE"], rows)
