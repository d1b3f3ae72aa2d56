"""The forms in which formats hold samples, given the grid and the placement that were asked for."""

from opbench.loader import Dataset
from opbench.spaces.grid import Grid, GridSize, Placement


def on_grid(
    data: Dataset,
    size: GridSize | None,
    placement: Placement | None,
    usual: Placement | None = None,
) -> Dataset:
    """`usual` is the format's placement, for data that has no grid of its own."""
    y = data.metadata.y
    grid = y.box.grid(y.natural_shape if size is None else size)
    if not y.box.own_grid:
        placement = placement or usual
    grid = y.box.grid(Grid(grid.shape, placement or grid.placement))
    y.box.require_known_on(grid)
    return data.on_grid(grid)


def as_stored(data: Dataset, size: GridSize | None, placement: Placement | None) -> Dataset:
    """Rows, unless a grid is asked for, or the outputs have one that suits the inputs too."""
    has_grid = data.metadata.y.own_grid and data.metadata.x.has_values
    if size is None and placement is None and not has_grid:
        return data
    return on_grid(data, size, placement)
