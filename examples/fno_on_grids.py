"""neuraloperator's FNO and Trainer: train on a 16 x 16 grid, and test on 33 x 33."""

import torch
from neuralop import LpLoss, Trainer
from neuralop.models import FNO
from torch.utils.data import DataLoader

import opbench
from opbench.baselines.fno import SpectralConv

torch.manual_seed(0)
# The source is fixed, so the model must know where it is. Periodic channels work on any grid.
train = opbench.load("darcy", n=256, dtype="float32").on_grid(16, coords="periodic")
test = opbench.load("darcy", split="test", n=64, dtype="float32").on_grid(33, coords="periodic")

model = FNO(
    (8, 8),
    in_channels=5,
    out_channels=1,
    hidden_channels=16,
    positional_embedding=None,
    conv_module=SpectralConv,  # neuraloperator 2.0.0's own is wrong on odd grids
)
optimiser = torch.optim.Adam(model.parameters(), 1e-2)
loss = LpLoss(d=2)  # its default of d=1 is wrong for fields
errors = Trainer(model=model, n_epochs=12).train(
    DataLoader(train, batch_size=16, shuffle=True),
    {"test": DataLoader(test, batch_size=64)},
    optimiser,
    torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 12),
    training_loss=loss,
    eval_losses={"l2": loss},
)
print(f"relative L2 error {errors['test_l2']:.4f}")
