"""neuraloperator's FNO and Trainer: train on a 16 x 16 grid, and test on 32 x 32."""

import torch
from neuralop import LpLoss, Trainer
from neuralop.models import FNO
from torch.utils.data import DataLoader

import opbench

torch.manual_seed(0)
# The source is fixed, so the model must know where it is. Periodic channels work on any grid.
train = opbench.load("darcy", n=256).on_grid(16, coords="periodic")
test = opbench.load("darcy", split="test", n=64).on_grid(32, coords="periodic")

model = FNO((8, 8), in_channels=5, out_channels=1, hidden_channels=16, positional_embedding=None)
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
