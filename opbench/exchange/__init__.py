"""Writing data for others: their file layouts, and a dataset's card."""
