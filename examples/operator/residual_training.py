"""A few labelled inputs, with and without a residual loss on many unlabelled ones."""

import sys

import torch
from torch import nn

import opbench

X_MODES, Y_MODES, WIDTH, BATCH = 32, 64, 128, 32
pool, test = opbench.load("darcy", n=4096), opbench.load("darcy", "test", 256)
residual = opbench.nn.Residual(opbench.operator("darcy"))
x, y = torch.tensor(pool.x), torch.tensor(pool.y)
largest = float(pool.metadata.x_scale.max())


def error(labels, steps, uses_residual):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(X_MODES, WIDTH), nn.GELU(), nn.Linear(WIDTH, Y_MODES))
    mean = y[:labels].mean(0)

    def model(inputs):
        change = 0.1 * network(inputs[:, :X_MODES] / largest)
        return mean + nn.functional.pad(change, (0, len(mean) - Y_MODES))

    optimiser = torch.optim.Adam(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-2, total_steps=steps)
    for _ in range(steps):
        known, unlabelled = torch.randint(labels, (BATCH,)), x[torch.randint(len(x), (BATCH,))]
        loss = (model(x[known]) - y[known]).square().sum(1).mean()
        if uses_residual:
            loss = loss + residual(unlabelled, model(unlabelled)).square().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return opbench.score(model(torch.tensor(test.x)), test).relative_l2


if __name__ == "__main__":
    labels, steps = map(int, sys.argv[1:] or (16, 2000))
    print("labels alone:", error(labels, steps, uses_residual=False))
    print("with the residual:", error(labels, steps, uses_residual=True))
