"""The built-in datasets. Each folder holds a recipe and its resolution."""
