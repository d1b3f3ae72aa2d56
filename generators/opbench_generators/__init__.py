"""Making datasets: the equations, their solvers, and the run loop."""
