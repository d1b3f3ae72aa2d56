"""The solver as a JAX function, which `jax.grad` and `jax.jit` can take."""

import jax
import jax.numpy as jnp

import opbench

jax.config.update("jax_enable_x64", True)
op = opbench.operator("darcy")


@jax.custom_vjp
def solve(x):
    y = jax.ShapeDtypeStruct((*x.shape[:-1], op.y_space.modes), x.dtype)
    return jax.pure_callback(op, y, x, vmap_method="sequential")


def forward(x):
    return solve(x), x


def backward(x, dy):
    dx = jax.ShapeDtypeStruct(x.shape, x.dtype)
    return (jax.pure_callback(op.vjp, dx, x, dy, vmap_method="sequential"),)


solve.defvjp(forward, backward)

data = opbench.load("darcy", n=4, dtype="float64")


def misfit(x):
    return jnp.square(solve(x) - data.y).sum()


x = jnp.asarray(data.x) / 2
slope = jnp.vdot(jax.jit(jax.grad(misfit))(x), x)
differences = (misfit(1.001 * x) - misfit(0.999 * x)) / 0.002
print("The slope along x, by the adjoint and by differences:", slope, differences)
