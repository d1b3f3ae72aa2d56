"""Equations in time: a Fourier-Galerkin method, with an exponential integrator of order four."""
