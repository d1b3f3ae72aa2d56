"""Figures of datasets, and the look that all figures share."""
