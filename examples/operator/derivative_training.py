"""Training on values and Jacobians, against values alone, at equal cost of solving."""

import sys

import numpy as np
import torch
from torch import nn

import opbench

X_MODES, Y_MODES, WIDTH = 32, 64, 128
op = opbench.operator("darcy")
pool, test = opbench.load("darcy", n=4096), opbench.load("darcy", "test", 256)
scale = pool.metadata.x_scale[:X_MODES]


def tensor(array):
    return torch.tensor(array, dtype=torch.float32)


def labelled(x, directions):
    """Unit inputs, solutions, and the derivatives in some random directions for each input."""
    steps = np.zeros((len(x), directions, x.shape[1]), np.float32)
    unit_steps = np.random.default_rng(0).normal(size=(len(x), directions, X_MODES))
    steps[..., :X_MODES] = scale * unit_steps
    y, slopes = op(x)[:, :Y_MODES], op.jvp(x, steps)[..., :Y_MODES]
    return (*map(tensor, (x[:, :X_MODES] / scale, y, unit_steps, slopes)),)


def trained(z, y, steps, slopes, epochs):
    torch.manual_seed(0)
    size = tensor(scale / scale.max())  # small inputs matter little
    network = nn.Sequential(nn.Linear(X_MODES, WIDTH), nn.GELU(), nn.Linear(WIDTH, Y_MODES))

    def model(z):
        return y.mean(0) + 0.1 * network(size * z)

    optimiser = torch.optim.LBFGS(
        network.parameters(),
        max_iter=epochs,
        history_size=30,
        tolerance_change=0,
        line_search_fn="strong_wolfe",
    )

    def loss():
        optimiser.zero_grad()
        total = (model(z) - y).square().sum()
        if steps.numel():
            _, predicted = torch.func.jvp(model, (z[:, None].expand_as(steps).clone(),), (steps,))
            total = total + (predicted - slopes).square().sum() / 3  # a uniform input's variance
        total = 1e4 * total / len(z)
        total.backward()
        return total

    optimiser.step(loss)
    return model


def errors(solves, directions, epochs):
    """Of the values and of the Jacobians. A derivative in one direction counts as one solve."""
    model = trained(*labelled(pool.x[: solves // (1 + directions)], directions), epochs)
    z = tensor(test.x_unit[:, :X_MODES])
    truth = tensor(op.jacobian(test.x, X_MODES, Y_MODES) * scale)
    misses = torch.vmap(torch.func.jacfwd(model))(z).detach() - truth
    of_jacobians = (misses.norm(dim=(1, 2)) / truth.norm(dim=(1, 2))).mean().item()
    return opbench.score(model(z), test, form="coefficients").relative_l2, of_jacobians


if __name__ == "__main__":
    solves, epochs = map(int, sys.argv[1:] or (256, 1000))
    for directions in (0, 7):
        print(directions, "directions:", *errors(solves, directions, epochs))
