"""neuraloperator's GINO on `darcy-lshape`. Prints its relative L2 error."""

import sys

import torch
from neuralop.models import GINO

import opbench

N, EPOCHS = map(int, sys.argv[1:] or (1000, 20))
torch.manual_seed(0)
train = opbench.load("darcy-lshape", n=N).on_mesh()
test = opbench.load("darcy-lshape", "test", n=N // 4).on_mesh()

# GINO takes one set of points for a whole batch, and puts the channels last.
nodes, weights = torch.tensor(train.coordinates).T[None], torch.tensor(train.weights)
latent = torch.stack(torch.meshgrid([torch.linspace(0, 1, 12)] * 2, indexing="ij"), -1)[None]
network = GINO(
    in_channels=1,
    out_channels=1,
    gno_coord_dim=2,
    in_gno_radius=0.1,
    out_gno_radius=0.12,
    gno_embed_channels=4,
    in_gno_channel_mlp_hidden_layers=[16],
    out_gno_channel_mlp_hidden_layers=[32],
    fno_in_channels=1,
    fno_n_modes=(8, 8),
    fno_hidden_channels=16,
    gno_use_open3d=False,
    gno_use_torch_scatter=False,
)
size = float(train.y.std())


def predict(a):
    return size * network(nodes, latent, nodes[0], x=torch.tensor(a).log().mT).mT


def norms(values):
    return (values.square() @ weights).sqrt()


optimiser = torch.optim.Adam(network.parameters())
schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-2, EPOCHS * -(-N // 8))
for epoch in range(EPOCHS):
    for batch in train.batches(8, epoch=epoch):
        y = torch.tensor(batch["y"])
        optimiser.zero_grad()
        (norms(predict(batch["x"]) - y) / norms(y)).mean().backward()
        optimiser.step()
        schedule.step()

with torch.no_grad():
    print(opbench.score(predict(test.x), test).relative_l2)
