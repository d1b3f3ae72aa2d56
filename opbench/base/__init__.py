"""Plumbing that knows nothing of datasets."""
