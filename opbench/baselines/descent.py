"""Training for a fixed number of steps, on batches that stream past. It can be stopped and resumed.

The optimiser is SOAP (Vyas and others): Adam, in the eigenvectors of each weight's gradients. The
learning rate rises for a few steps, and then falls in a straight line to zero.
"""

import copy
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from pytorch_optimizer import SOAP

from opbench.base.atomic import replacing
from opbench.base.progress import Progress
from opbench.baselines.training import channels_last
from opbench.errors import OpbenchError
from opbench.loader.blinded import Context

WARM_UP = 50  # steps, and at most a tenth of them
BETAS = 0.95, 0.99
STEPS_PER_EIGENBASIS = 20
ADAM_SHARE = 0.3  # of the learning rate
CHECKS = 20  # of the held-out error
CLEARLY_BETTER = 0.9  # an earlier network is kept only below this share of the last one's error
SECONDS_PER_CHECKPOINT = 30
CHECKPOINT = "descent.pt"


def _as_seen(weight: Any, is_kernel: bool) -> Any:
    """A view for the optimiser: pairs of real numbers, or a matrix with a row for each output."""
    if weight.is_complex():
        return torch.view_as_real(weight)
    return weight.movedim(1, -1).reshape(len(weight), -1) if is_kernel else weight


def _longest_side(view: Any, is_kernel: bool) -> int:
    """Preconditioning a longer side of a weight costs more than it gains."""
    if is_kernel:
        return 300
    is_stack_of_matrices = view.ndim > 2
    return 128 if is_stack_of_matrices else 512


class _Optimiser:
    """The complex weights of an FNO are a matrix for each wave, and too many for more than Adam."""

    def __init__(self, network: Any, rate: float) -> None:
        kernels = {part.weight for part in network.modules() if hasattr(part, "kernel_size")}
        for kernel in kernels:  # so that its matrix is a view
            kernel.data = channels_last(kernel.data)
        self.views = [
            (weight, weight in kernels, _as_seen(weight.data, weight in kernels))
            for weight in network.parameters()
        ]
        soap = SOAP(
            [
                {"params": [view], "max_precondition_dim": _longest_side(view, is_kernel)}
                for weight, is_kernel, view in self.views
                if not weight.is_complex()
            ],
            betas=BETAS,
            weight_decay=0,
            precondition_frequency=STEPS_PER_EIGENBASIS,
        )
        self.rates = {soap: rate}
        if spectral := [view for weight, _, view in self.views if weight.is_complex()]:
            adam = torch.optim.Adam(spectral, betas=(0.9, BETAS[1]), fused=True)
            self.rates[adam] = ADAM_SHARE * rate

    def step(self, share: float) -> None:
        for weight, is_kernel, view in self.views:
            view.grad = None if weight.grad is None else _as_seen(weight.grad, is_kernel)
        for part, rate in self.rates.items():
            for group in part.param_groups:
                group["lr"] = share * rate
            part.step()


@contextmanager
def _without_subnormals() -> Iterator[None]:
    """The momentum of a dead unit decays to them, and they make a CPU several times slower."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@_without_subnormals()
def descend(
    network: Any,
    losses: Callable[[int], Iterator[Any]],
    held_out_error: Callable[[], float] | None,
    steps: int,
    rate: float,
    context: Context,
) -> float:
    """Train a network in place. Returns the seconds that an earlier, stopped run had spent on it.

    `losses(k)` gives the loss of each batch from number k on, as the network then is. Without
    `held_out_error`, the last network is kept.
    """
    optimiser = _Optimiser(network, rate)
    path = context.workdir and context.workdir / CHECKPOINT
    run: dict[str, Any] = {"step": 0, "seconds": 0.0, "best_error": math.inf, "best": None}
    if path and path.exists():
        run = _resume(path, network, optimiser)
    elif held_out_error:
        run |= {"best_error": held_out_error(), "best": copy.deepcopy(_weights(network))}
    earlier, began = run["seconds"], time.perf_counter()
    saved, error = began, math.inf

    with Progress(context.progress).steps("training", steps, run["step"]) as bar:
        for step, loss in zip(range(run["step"], steps), losses(run["step"]), strict=False):
            if not loss.isfinite():
                raise OpbenchError(f"Training diverged at step {step:,}; try another seed.")
            network.zero_grad()
            loss.backward()
            optimiser.step(min((step + 1) / min(WARM_UP, steps / 10), 1 - step / steps))
            bar.update()
            if held_out_error and (steps - step - 1) % max(1, steps // CHECKS) == 0:
                error = held_out_error()
                bar.set_postfix_str(f"held-out error {error:.2e}", refresh=False)
                if error < run["best_error"]:
                    run |= {"best_error": error, "best": copy.deepcopy(_weights(network))}
            now = time.perf_counter()
            if path and now - saved > SECONDS_PER_CHECKPOINT and step + 1 < steps:
                run |= {"step": step + 1, "seconds": earlier + now - began}
                _save(path, network, optimiser, run)
                saved = now
    if run["best_error"] < CLEARLY_BETTER * error:
        _set_weights(network, run["best"])
    if path:
        path.unlink(missing_ok=True)
    return float(earlier)


def _weights(network: Any) -> list[Any]:
    return [weight.data for weight in network.parameters()]


def _set_weights(network: Any, values: list[Any]) -> None:
    for weight, value in zip(_weights(network), values, strict=True):
        weight.copy_(value)


def _save(path: Path, network: Any, optimiser: _Optimiser, run: dict[str, Any]) -> None:
    states = [part.state_dict() for part in optimiser.rates]
    with replacing(path) as unfinished:
        torch.save({"weights": _weights(network), "optimiser": states, "run": run}, unfinished)


def _resume(path: Path, network: Any, optimiser: _Optimiser) -> Any:
    saved = torch.load(path, map_location="cpu", weights_only=True)
    _set_weights(network, saved["weights"])
    for part, state in zip(optimiser.rates, saved["optimiser"], strict=True):
        part.load_state_dict(state)
    return saved["run"]
