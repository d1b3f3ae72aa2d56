"""Refusing, before the first fit, a run that this machine cannot finish."""

from collections.abc import Iterable
from importlib.util import find_spec

from opbench.base.extras import require
from opbench.base.limits import require_memory
from opbench.baselines import BASELINES
from opbench.errors import InputError
from opbench.ranking.results import Setting
from opbench.store import Metadata

COPIES_TO_DETACH = 4  # of the samples: as loaded, chosen, detached, and shown to the model
BYTES_TO_REGRESS = 16  # for each number of a sample, which a baseline takes to float64 twice
BYTES_TO_PREDICT = 20  # for each point of a test sample: its input twice, and a float64 prediction


def require_device(device: str, baselines: Iterable[str]) -> None:
    if device == "cpu":
        return
    uses_torch = any(name in BASELINES and BASELINES[name].needs for name in baselines)
    if not uses_torch and any(map(find_spec, ["jax", "tensorflow"])):
        return  # the name may be meant for one of those
    require("torch", f"--device {device}")
    import torch

    try:
        torch.zeros(1, device=device).cpu()
    except Exception as error:  # its kind depends on how torch was built
        reason = str(error).partition("\n")[0].rstrip(".")
        raise InputError(
            f"torch cannot use the device {device} ({reason:.120}); leave out --device, or install "
            "a torch that has it."
        ) from None


def require_room(metadata: Metadata, setting: Setting, baselines: Iterable[str] = ()) -> None:
    """For a fit in this setting, by a model whose own needs are unknown, or by these baselines."""
    x, y = metadata.x, metadata.y
    numbers = x.size + y.size
    sample_bytes, test_points = metadata.sample_bytes("test"), y.size
    if setting.train_grid and setting.test_grid:
        numbers = (x.functions + y.functions) * setting.train_grid**y.box.dim
        test_points = y.functions * setting.test_grid**y.box.dim
        sample_bytes = numbers * (8 if metadata.dtype == "float64" else 4)
    own = [BASELINES[name].bytes_per_sample for name in baselines if name in BASELINES]
    fitting = max(own) + BYTES_TO_REGRESS * numbers if own else 0
    training = setting.n * (COPIES_TO_DETACH * sample_bytes + fitting)
    testing = setting.n_test * (metadata.sample_bytes("test") + BYTES_TO_PREDICT * test_points)
    require_memory(
        training + testing,
        f"A fit to {setting.n:,} samples",
        "lower --sizes, or use coarser grids or other --baselines",
    )
