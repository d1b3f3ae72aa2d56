"""A torch MLP from the first 32 input coefficients to the first 128 of the solution."""

import torch
from torch import nn
from torch.utils.data import DataLoader

import opbench

torch.manual_seed(0)
train = opbench.load("darcy", n=2000, noisy=True).truncate(32, 128)
test = opbench.load("darcy", split="test").truncate(32, 128)
x_mean, x_std, y_mean, y_std = map(torch.from_numpy, train.statistics())

network = nn.Sequential(nn.Linear(32, 128), nn.GELU(), nn.Linear(128, 128))
optimiser = torch.optim.Adam(network.parameters(), 3e-3)


def model(x):
    return y_mean + y_std * network((x - x_mean) / x_std)


for _ in range(30):
    for batch in DataLoader(train, batch_size=64, shuffle=True):
        optimiser.zero_grad()
        (model(batch["x"]) - batch["y"]).square().sum(1).mean().backward()
        optimiser.step()

# Coefficients belong to a dataset's spaces, and a test set of another measure has other ones.
inputs = test.x_in(train.metadata.x)[:, :32]
predictions = test.y_space.convert(model(torch.tensor(inputs)).detach().numpy(), train.y_space)
print(f"relative L2 error {opbench.score(predictions, test).relative_l2:.4f}")
