"""Peer: the systems on the unit square, as one element of high degree.

Conjugate gradients are preconditioned by fast diagonalisation, which is the fast transform for
polynomials. Every step is a product of small matrices, for a batch of samples.
"""

import numpy as np
from krylov import Script, conjugate_gradients

from opbench.base import formulas
from opbench.spaces.elements import Line
from opbench_generators.operators.base import values_on


def _both_ways(left, values, right):
    """left @ values @ right.T"""
    return left @ (values.reshape(-1, values.shape[2]) @ right.T).reshape(*values.shape[:2], -1)


class _Square:
    def __init__(self, resolved, points, dtype):
        self.resolved, self.dtype = resolved, dtype
        self.line = line = Line(1, points - 1, periodic=False)
        self.derivative = line.cell_derivative.astype(dtype)
        self.weights = np.outer(line.weights, line.weights).astype(dtype)
        self.x, self.y = np.meshgrid(line.nodes, line.nodes, indexing="ij")
        self.given, self.stored = resolved.drawn, resolved.y
        self.decoders = [values_on(field, [line.nodes] * 2, dtype) for field in self.given.fields]
        spaces = [field.space for field in self.stored.fields]
        self.encoders = [space.element_encoder(line).in_precision(dtype) for space in spaces]

    def decode(self, x):
        parts = zip(self.decoders, self.given.split(x), strict=True)
        return [decode(rows) for decode, rows in parts]

    def encode(self, solutions):
        """From each field's values, with any components on axis 1."""
        parts, shape = zip(self.encoders, solutions, strict=True), self.weights.shape
        return self.stored.join([encoder.encode(u.reshape(-1, *shape)) for encoder, u in parts])

    def source(self):
        """By a finer rule, which allows a lower degree."""
        points, weights = self.line.gauss(100)
        tested = self.line.basis(points).T * weights
        return (
            tested
            @ formulas.evaluate(self.resolved.formulas["f"], np.ix_(points, points))
            @ tested.T
        )

    def modes(self, walls=False, ends=0):
        """The eigenvalues and eigenvectors of one line. `ends` adds to its two end nodes."""
        line, free = self.line, slice(1, -1) if walls else slice(None)
        stiffness = line.cell_derivative.T * line.weights @ line.cell_derivative
        stiffness = stiffness + ends * np.diag(line.nodes % 1 == 0)
        root = line.weights[free] ** -0.5
        symmetric = root[:, None] * stiffness[free, free] * root
        values, inner = (np.linalg.eig if ends else np.linalg.eigh)(symmetric)
        vectors = np.zeros((line.size, len(values)), inner.dtype)
        vectors[free] = root[:, None] * inner / np.sqrt((inner**2).sum(0))
        return values, vectors

    def inverse(self, along_x, along_y, shift=0):
        (of_x, left), (of_y, right) = along_x, along_y
        kind = np.result_type(self.dtype, 1j) if np.iscomplexobj(left) else self.dtype
        inverses = (1 / (np.add.outer(of_x, of_y) + shift)).astype(kind)
        left, right = left.astype(kind), right.astype(kind)
        return lambda r: _both_ways(left, inverses * _both_ways(left.T, r, right.T), right)

    def gradient(self, u):
        return self.derivative @ u, (u.reshape(-1, u.shape[2]) @ self.derivative.T).reshape(u.shape)

    def diffusion(self, weighted, u):
        along_x, along_y = (weighted * slope for slope in self.gradient(u))
        across = along_y.reshape(-1, u.shape[2]) @ self.derivative
        return self.derivative.T @ along_x + across.reshape(along_y.shape)

    def solve(self, a, leak, inverse, b, tolerance):
        weighted, scaling = a * self.weights, a**-0.5

        def apply(z, _):
            image = self.diffusion(weighted, z)
            return image if leak is None else image + leak * z

        return conjugate_gradients(apply, lambda r: scaling * inverse(scaling * r), b, tolerance)


def darcy_channel(resolved, points, tolerance, dtype):
    square = _Square(resolved, points, dtype)
    inverse = square.inverse(square.modes(walls=True), square.modes())
    lift = (1 - square.x).astype(dtype)

    def solve(a, f):
        b = f * square.weights + square.derivative.T @ (a * square.weights)
        u = lift + square.solve(a, None, inverse, b, tolerance)
        return u, np.stack([-a * slope for slope in square.gradient(u)], 1)

    return Script(square.decode, solve, square.encode)


def reaction_diffusion(resolved, points, tolerance, inner, dtype):
    """By Newton's method, from the solution for a = 1."""
    square = _Square(resolved, points, dtype)
    inverse = square.inverse(square.modes(), square.modes(walls=True), shift=25)
    load, weights = square.source().astype(dtype), square.weights

    def newton(a, u, tolerance):
        for _ in range(50):
            leak = weights * u**2
            defect = load - square.diffusion(a * weights, u) - leak * u
            step = square.solve(a, 3 * leak, inverse, defect, inner)
            u = u + step
            if np.linalg.norm(step) <= tolerance * np.linalg.norm(u):
                return u
        raise RuntimeError("Newton's method did not converge")

    guess = (square.y + 3 * np.sin(np.pi * square.y)).astype(dtype)[None]
    start = newton(np.ones_like(guess), guess, 1e-3)
    return Script(square.decode, lambda a: [newton(a, start, tolerance)], square.encode)


def helmholtz(resolved, points, tolerance, dtype):
    """The matrix is complex symmetric, and differs from that for c = 1 on its diagonal alone."""
    square, omega = _Square(resolved, points, dtype), resolved.problem["omega"]
    modes = square.modes(ends=-1j * omega)
    inverse = square.inverse(modes, modes, shift=-(omega**2))
    rim = np.outer(square.line.nodes % 1 == 0, square.line.weights).astype(dtype)
    rim, load = rim + rim.T, square.source().astype(np.result_type(dtype, 1j))

    def solve(c):
        k = omega / c
        change = (omega**2 - k**2) * square.weights + 1j * ((omega - k) * rim)
        b = np.broadcast_to(load, c.shape)
        u = conjugate_gradients(lambda z, r: r + change * z, inverse, b, tolerance)
        return [np.stack([u.real, u.imag], 1)]

    return Script(square.decode, solve, square.encode)
