"""The Fourier neural operator (Li and others), from the neuraloperator package.

It has the size that its paper used on Darcy flow: four layers of width 32, and wavenumbers up to 12
in either direction. Its own embedding of the coordinates jumps at the edge of the torus, which
spoils it on any other grid, so it is given their sines and cosines instead.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from neuralop.layers import spectral_convolution
from neuralop.models import FNO

from opbench.baselines import field_network, training
from opbench.baselines.field_network import Architecture, Shape
from opbench.errors import InputError

WIDTH, LAYERS = 32, 4
WAVENUMBERS = {1: 16, 2: 12, 3: 4}
PADDING = 0.1  # of the domain, between walls
STEPS = partial(field_network.steps_by_cost, 11_500, 3000)


class SpectralConv(spectral_convolution.SpectralConv):
    """neuraloperator's layer, made right on odd grids. Pass it to `FNO` as `conv_module`.

    Version 2.0.0 undoes `fftshift` by `fftshift`, which on an odd side moves every wave by one
    place. This has the same weights, and finds the few waves that they act on by products, which on
    a CPU is also quicker. With `padding`, the waves' period exceeds the domain by that share.
    """

    def __init__(self, *arguments: Any, padding: float = 0, **options: Any) -> None:
        super().__init__(*arguments, **options)
        if self.complex_data or self.fno_block_precision != "full":
            raise InputError("This layer takes real data in full precision; use neuraloperator's.")
        self.period = 1 + padding

    def forward(self, x: Any, output_shape: Sequence[int] | None = None) -> Any:
        sides, factors = x.shape[2:], self.resolution_scaling_factor or [1] * self.order
        shape = output_shape or [
            round(n * factor) for n, factor in zip(sides, factors, strict=True)
        ]
        # The last axis has only the waves from 0 up, since the others are their conjugates.
        *both_ways, last = self.n_modes
        numbers = [torch.arange(count) - count // 2 for count in both_ways] + [torch.arange(last)]

        spectrum = _times_real(x, self._waves(numbers[-1], sides[-1]).conj().to(x.device))
        for axis, k in enumerate(numbers[:-1], start=2):
            waves = self._waves(k, sides[axis - 2]).conj().to(x.device)
            spectrum = _along(axis, spectrum, waves)
        spectrum = spectrum / math.prod(side * self.period for side in sides)
        spectrum = self._contract(spectrum, self._kept_weight(), separable=self.separable)
        for axis, k in enumerate(numbers[:-1], start=2):
            waves = self._waves(k, shape[axis - 2]).to(x.device)
            spectrum = _along(axis, spectrum, waves.T)
        has_conjugate = (numbers[-1] > 0) & (2 * numbers[-1] != shape[-1] * self.period)
        waves = (self._waves(numbers[-1], shape[-1]) * (1 + has_conjugate)).to(x.device)
        image = _real_part_of(spectrum, waves)
        return image if self.bias is None else image + self.bias

    def _waves(self, numbers: Any, side: int) -> Any:
        """Their values, with shape (points, waves). Those that the grid cannot hold are zero."""
        steps = side * self.period
        angles = 2 * math.pi * torch.outer(torch.arange(side, dtype=torch.float64) / steps, numbers)
        is_last_axis = numbers[0] == 0
        is_held = (2 * numbers >= -steps) & (2 * numbers < steps + is_last_axis)
        return (torch.exp(1j * angles) * is_held).to(torch.complex64)

    def _kept_weight(self) -> Any:
        """A layer may use fewer waves than it has weights for."""
        spare = [most - used for most, used in zip(self.max_n_modes, self.n_modes, strict=True)]
        starts = [count // 2 for count in spare[:-1]] + [0]
        kept = (
            slice(start, start + used) for start, used in zip(starts, self.n_modes, strict=True)
        )
        return self.weight[*[slice(None)] * (1 if self.separable else 2), *kept]


def _along(axis: int, spectrum: Any, matrix: Any) -> Any:
    return (spectrum.movedim(axis, -1).contiguous() @ matrix).movedim(-1, axis)


def _times_real(fields: Any, waves: Any) -> Any:
    """fields @ waves, without making the fields complex."""
    parts = fields @ torch.view_as_real(waves.resolve_conj()).flatten(1)
    return torch.view_as_complex(parts.unflatten(-1, (-1, 2)))


def _real_part_of(spectrum: Any, waves: Any) -> Any:
    """Of spectrum @ waves.T, without working out the other part."""
    parts = torch.view_as_real(spectrum.contiguous()).flatten(-2)
    return parts @ torch.view_as_real(waves.conj().resolve_conj()).flatten(1).T


def _network(shape: Shape) -> Any:
    network = FNO(
        tuple(min(2 * WAVENUMBERS[len(shape.grid)], side) for side in shape.grid),
        shape.inputs,
        shape.outputs,
        WIDTH,
        LAYERS,
        lifting_channel_ratio=1,
        positional_embedding=None,
        use_channel_mlp=False,
        conv_module=partial(SpectralConv, padding=0 if shape.periodic else PADDING),
    )
    training.start_at_zero(network.projection.fcs[-1])
    return network


PUBLISHED = Architecture(
    "fno", _network, STEPS, batch=4, rates=dict.fromkeys((1, 2, 3), 1e-2), suits_any_grid=True
)
fit, predict = partial(field_network.fit, PUBLISHED), partial(field_network.predict, PUBLISHED)
