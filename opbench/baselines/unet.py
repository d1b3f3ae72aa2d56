"""A U-Net (Ronneberger, Fischer and Brox) with residual blocks, in 1, 2 or 3 dimensions.

A strided convolution leads in, and each point of the first level gives a patch of the answer. So it
works at the data's own resolution, at the cost of a much coarser one. Skips are added, nothing is
normalised, and every block starts as the identity. On the torus all padding wraps around.
"""

import itertools
import math
from functools import partial
from typing import Any

import torch
from torch.nn import functional

from opbench.baselines import field_network, training
from opbench.baselines.field_network import Architecture, Shape

WIDTHS = (16, 24, 32, 48, 64)
FIRST_LEVEL = {1: 256, 2: 48, 3: 16}  # the most points a side, by dimension
STEPS = {1: 16_000, 2: 10_000, 3: 1500}
RATES = {1: 4e-3, 2: 4e-3, 3: 1e-3}  # a kernel of 27 points diverges at the larger one
USUAL_POINTS = 2**15  # a finer grid gets fewer steps
INTERPOLATION = {1: "linear", 2: "bilinear", 3: "trilinear"}


class _Wrapped(torch.autograd.Function):
    """Circular padding. torch's own changes the layout, and would take half of the time."""

    @staticmethod
    def forward(context: Any, fields: Any, width: int) -> Any:
        context.width, (count, channels, *sides) = width, fields.shape
        padded = fields.new_empty(count, *(side + 2 * width for side in sides), channels)
        padded = padded.movedim(-1, 1)
        _inside(padded, width).copy_(fields)
        for axis in range(2, fields.ndim):
            along = padded.movedim(axis, 0)
            along[:width], along[-width:] = along[-2 * width : -width], along[width : 2 * width]
        return padded

    @staticmethod
    def backward(context: Any, gradient: Any) -> Any:
        width, gradient = context.width, gradient.clone()
        for axis in range(2, gradient.ndim):
            along = gradient.movedim(axis, 0)
            along[-2 * width : -width] += along[:width]
            along[width : 2 * width] += along[-width:]
        return _inside(gradient, width), None


def _inside(fields: Any, width: int) -> Any:
    return fields[:, :, *[slice(width, -width)] * (fields.ndim - 2)]


class _Convolution(torch.nn.Module):
    def __init__(
        self, shape: Shape, inputs: int, outputs: int, reach: int = 1, stride: int = 1
    ) -> None:
        super().__init__()
        self.wrap = reach if shape.periodic else 0
        kind = getattr(torch.nn, f"Conv{len(shape.grid)}d")
        self.layer = kind(inputs, outputs, 2 * reach + 1, stride, reach - self.wrap)

    def forward(self, fields: Any) -> Any:
        return self.layer(_Wrapped.apply(fields, self.wrap) if self.wrap else fields)


class _Block(torch.nn.Module):
    def __init__(self, shape: Shape, width: int) -> None:
        super().__init__()
        self.first = _Convolution(shape, width, width)
        self.second = _Convolution(shape, width, width)
        training.start_at_zero(self.second)

    def forward(self, fields: Any) -> Any:
        return fields + self.second(functional.gelu(self.first(fields)))


class Network(torch.nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        dim, self.shape = len(shape.grid), shape
        needed = max(shape.grid) / FIRST_LEVEL[dim]
        self.stride = stride = min(min(shape.grid), 2 ** max(0, math.ceil(math.log2(needed))))
        steps = list(itertools.pairwise(WIDTHS))
        self.entry = _Convolution(
            shape, shape.inputs, WIDTHS[0], min(max(2, stride), *shape.grid), stride
        )
        self.encoders = torch.nn.ModuleList(_Block(shape, width) for width in WIDTHS)
        self.downs = torch.nn.ModuleList(_Convolution(shape, a, b, stride=2) for a, b in steps)
        self.ups = torch.nn.ModuleList(_Convolution(shape, b, a, reach=0) for a, b in steps)
        self.decoders = torch.nn.ModuleList(_Block(shape, width) for width in WIDTHS[:-1])
        self.exit = _Convolution(shape, WIDTHS[0], shape.outputs * stride**dim)
        training.start_at_zero(self.exit)

    def forward(self, fields: Any) -> Any:
        fields, skips = self.entry(training.channels_last(fields)), []
        for encoder, down in zip(self.encoders, self.downs, strict=False):
            skips.append(encoder(fields))
            fields = down(skips[-1])
        fields = self.encoders[-1](fields)
        for up, decoder, skip in zip(self.ups[::-1], self.decoders[::-1], skips[::-1], strict=True):
            fields = decoder(skip + self._refined(up(fields), skip.shape[2:]))
        return self._patches(self.exit(fields))

    def _refined(self, fields: Any, sides: tuple[int, ...]) -> Any:
        mode = INTERPOLATION[len(sides)]
        if not self.shape.periodic:
            return functional.interpolate(fields, sides, mode=mode, align_corners=True)
        doubled = functional.interpolate(_Wrapped.apply(fields, 1), scale_factor=2, mode=mode)
        return doubled[:, :, *(slice(2, 2 + side) for side in sides)]

    def _patches(self, fields: Any) -> Any:
        """Spread the channels of each point over its patch of the grid."""
        count, _, *sides = fields.shape
        dim, stride = len(sides), self.stride
        patches = fields.reshape(count, -1, *[stride] * dim, *sides)
        interleaved = (axis for k in range(dim) for axis in (2 + dim + k, 2 + k))
        whole = patches.permute(0, 1, *interleaved).reshape(count, -1, *(stride * n for n in sides))
        return whole[:, :, *map(slice, self.shape.grid)]


def _standard_steps(grid: tuple[int, ...]) -> int:
    return round(STEPS[len(grid)] * min(1, USUAL_POINTS / math.prod(grid)))


UNET = Architecture("unet", Network, _standard_steps, batch=8, rates=RATES, suits_any_grid=False)
fit, predict = partial(field_network.fit, UNET), partial(field_network.predict, UNET)
