"""Recipes: small TOML files that fix a dataset."""

from opbench.recipes.files import built_in, is_recipe, read_recipe, recipe_name, shipped_resolution
from opbench.recipes.resolved import Mesh, Resolution, Resolved
from opbench.recipes.schema import Recipe

__all__ = [
    "Mesh",
    "Recipe",
    "Resolution",
    "Resolved",
    "built_in",
    "is_recipe",
    "read_recipe",
    "recipe_name",
    "shipped_resolution",
]
