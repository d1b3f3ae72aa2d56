"""The Zarr store: checked blocks of samples. docs/store-format.md describes it."""

from opbench.store.metadata import SPLITS, Metadata, Sizes
from opbench.store.reader import Store

__all__ = ["SPLITS", "Metadata", "Sizes", "Store"]
