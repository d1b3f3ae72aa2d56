"""`opbench.load`: a dataset from a store's path, or from a recipe's name."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from opbench import cache
from opbench.base.limits import MAX_SAMPLES
from opbench.errors import InputError, unknown
from opbench.loader import Dataset, check_split, choose_noise, from_store
from opbench.loader.selection import precision_of
from opbench.recipes import built_in, is_recipe, read_recipe, recipe_name
from opbench.sampling.noise import NoiseKind, Sigma
from opbench.store import Sizes, Store
from opbench.store.destination import is_store
from opbench.store.files import without_query
from opbench.values import Count, checked

Location = str | os.PathLike[str]
Samples = Annotated[Count, Field(le=MAX_SAMPLES)]


def names_recipe(dataset: Location) -> bool:
    """Whether this means a recipe, and not a store."""
    if dataset in built_in() and is_store(Path(dataset)):
        raise InputError(
            f"{dataset} is both a recipe and a store in this folder; write ./{dataset} for the "
            "store, or rename it."
        )
    is_word = isinstance(dataset, str) and not set(dataset) & set("/\\.:~")
    if is_word and not is_recipe(dataset) and not os.path.exists(dataset):
        nearby = sorted(path.name for path in Path().glob("*.zarr"))
        raise unknown("dataset", dataset, [*built_in(), *nearby])
    return is_recipe(dataset)


def short_name(dataset: Location) -> str:
    """Of a recipe or a store, for the files that are made from it."""
    if names_recipe(dataset):
        return recipe_name(dataset)
    location = without_query(os.fspath(dataset)).partition("::")[0]
    return Path(os.path.abspath(location.removesuffix(".zip"))).stem


def splits_of(dataset: Location) -> dict[str, int]:
    """The size of each split that has samples."""
    if names_recipe(dataset):
        sizes = read_recipe(dataset).sizes
    else:
        sizes = Store(dataset).metadata.sizes.model_dump()
    return {split: size for split, size in sizes.items() if size}


def load(
    dataset: Location,
    split: str = "train",
    n: int | None = None,
    *,
    noisy: bool = False,
    sigma: float | None = None,
    noise_level: float | None = None,
    noise: str | None = None,
    dtype: Any = None,
    set: Mapping[str, Any] | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> Dataset:
    """Load a split. `y` is clean unless noise is asked for, and the test split always is.

    Args:
        dataset: A store's path, zipped or not, or its fsspec URL. Or a recipe's name or TOML file,
            which is generated into the cache on first use.
        split: "train", "val" or "test".
        n: Take the first n samples. The default is a store's finished size, or the recipe's.
        noisy: Give the stored observation, with the recipe's noise.
        sigma: Give noise of this size in its place.
        noise_level: Or of this size relative to the signal, as 0.03 for 3%.
        noise: "white", "subgaussian", "bounded" or "pointwise".
        dtype: "float32" or "float64". The default is the store's, which is float64 only where
            float32 would spoil the stated error.
        set: Keys to change in the recipe, as {"smoothness": 3}.
        storage_options: For the fsspec back end of a URL, as {"anon": True}.
    """
    check_split(split)
    precision = precision_of(dtype)
    n = checked(Samples | None, "n", n)
    if names_recipe(dataset):
        # A typing error should not have to wait for the data.
        checked(NoiseKind | None, "noise", noise)
        checked(Sigma | None, "sigma", sigma)
        recipe = read_recipe(dataset, set or {})
        n = n or recipe.sizes[split]
        if not n:
            raise InputError(f"The recipe has no {split} samples; give n.")
        dataset = cache.provide(recipe_name(dataset), recipe, Sizes(**{split: n}))
    elif set:
        raise InputError("A store's recipe is fixed; pass set only with a recipe's name.")
    store = Store(dataset, storage_options)
    chosen = choose_noise(store.metadata, noisy, sigma, noise_level, noise)
    return from_store(store, split, n, chosen, dtype=precision)
