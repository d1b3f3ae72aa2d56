"""Telling channels and times from the grid, where neither the file nor the user has said."""

from dataclasses import replace

from opbench.errors import InputError
from opbench.importing import axes
from opbench.importing.axes import MAX_CHANNELS, PLACES, SMOOTH, Fields


def _without_channels(sides: tuple[int, ...]) -> tuple[int, ...]:
    most = min(MAX_CHANNELS, max(sides) - 1)
    return sides[1:] if sides[0] <= most else sides[:-1] if sides[-1] <= most else sides


def _without_frames(sides: tuple[int, ...], frames: int | None) -> tuple[int, ...]:
    if len(sides) > 1 and sides.count(frames) == 1:
        return tuple(side for side in sides if side != frames)
    return sides


def _is_parameters(fields: Fields, grid: tuple[int, ...]) -> bool:
    """A few numbers for each sample."""
    return (
        len(fields.sides) == 1 and fields.sides[0] <= MAX_CHANNELS and fields.sides[0] not in grid
    )


def grid_of(arrays: list[Fields], frames: int | None) -> tuple[int, ...]:
    """That of the array with the fewest axes. Only a lone array is taken to have `frames`."""
    fields = [
        each.sides
        for each in arrays
        if each is arrays[0] or not _is_parameters(each, arrays[0].sides)
    ]
    sides = min(filter(None, fields), key=len, default=())
    sides = _without_frames(sides, frames) if len(arrays) == 1 else sides
    return sides and _without_channels(sides)


def around_grid(name: str, fields: Fields, grid: tuple[int, ...], frames: int | None) -> Fields:
    """With letters for the axes that it has beyond the grid's. It may not lie on that grid."""
    if _is_parameters(fields, grid):
        return replace(fields, letters="c")
    sides, count = fields.sides, len(grid)
    starts = [at for at in range(len(sides)) if sides[at : at + count] == grid]
    if len(sides) <= count or not starts or count > len(PLACES):
        return fields
    others = sides[: starts[0]] + sides[starts[0] + count :]
    extra = "".join(
        "t" if side == frames else "c" if side <= MAX_CHANNELS else "?" for side in others
    )
    letters = extra[: starts[0]] + PLACES[:count] + extra[starts[0] :]
    guess = replace(fields, letters=letters)
    is_unclear = len(starts) > 1 or len(set(extra) - {"?"}) < len(extra)
    if is_unclear or ("t" in extra and fields.shape[0] == frames) or _is_misread(guess):
        order = "n" + letters.replace("?", "t")
        raise InputError(
            f"{name} has shape {tuple(fields.stored.shape)}, and it is not clear what each axis "
            f"counts; name them with --axes, as {order}, with n for the samples, c for channels "
            "and t for times."
        )
    return guess


def _is_misread(guess: Fields) -> bool:
    """Samples and channels do not vary smoothly from one to the next."""
    values = guess.layers(slice(axes.FEWEST_TO_JUDGE)).astype(float)
    roughness = (axes.roughness(values, axis) for axis in (0, 1))
    return any(each is not None and each < SMOOTH for each in roughness)
