"""A graph network of PyTorch Geometric on `elasticity`. Prints its relative L2 error."""

import sys

import numpy as np
import torch
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import MLP, GraphSAGE

import opbench

N, EPOCHS = map(int, sys.argv[1:] or (256, 30))
torch.manual_seed(0)
train = opbench.load("elasticity", n=N).on_mesh()
test = opbench.load("elasticity", "test", n=N // 4).on_mesh()
scales = train.statistics()


def graphs(data):
    """PyTorch Geometric puts the nodes first, and the channels last."""
    edges, unmoved = torch.tensor(data.edges), data.coordinates
    for sample in data:
        features = torch.tensor(np.vstack([4 * unmoved - 2, 30 * (sample["x"] - unmoved)]))
        y = torch.tensor((sample["y"] - scales.y_mean) / scales.y_std)
        yield Data(x=features.T, y=y.T, pos=torch.tensor(sample["x"]).T, edge_index=edges)


lift, network = MLP([4, 32, 32], norm=None), GraphSAGE(32, 32, 3, out_channels=3)
optimiser = torch.optim.Adam([*lift.parameters(), *network.parameters()], 1e-2)
batches = DataLoader(list(graphs(train)), batch_size=2, shuffle=True)
schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-2, EPOCHS * len(batches))
for _ in range(EPOCHS):
    for batch in batches:
        optimiser.zero_grad()
        (network(lift(batch.x), batch.edge_index) - batch.y).square().mean().backward()
        optimiser.step()
        schedule.step()

with torch.no_grad():
    standard = torch.stack([network(lift(each.x), each.edge_index).T for each in graphs(test)])
print(opbench.score(standard.numpy() * scales.y_std + scales.y_mean, test).relative_l2)
