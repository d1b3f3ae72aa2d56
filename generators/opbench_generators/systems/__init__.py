"""Equations with any boundary conditions, inputs, unknowns and domain. See docs/solvers.md."""
