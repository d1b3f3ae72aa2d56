"""Getting at a dataset by its name or its path: loading, streaming and describing it."""
