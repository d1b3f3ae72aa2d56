"""Equations whose solutions or faults are known. Recipes name them by this file."""

from typing import ClassVar

import numpy as np

import opbench


class Manufactured(opbench.Evolution):
    """Burgers' equation, forced so that u = cos(3 t) s, where s = sin(2 pi x)."""

    def rate(self, u, fields):
        t, s = fields.t, fields.s
        forcing = (
            -3 * np.sin(3 * t) * s
            + np.cos(3 * t) ** 2 * s * s.dx()
            - np.cos(3 * t) * s.laplace() / 100
        )
        return u.laplace() / 100 - u * u.dx() + forcing


class KortewegDeVries(opbench.Evolution):
    def rate(self, u, fields):
        return -(u * u / 2).dx() - 1e-4 * u.laplace().dx()


class Explosive(opbench.Evolution):
    def rate(self, u, fields):
        return 0.01 * u.laplace() + u**2


class Inviscid(opbench.Evolution):
    def rate(self, u, fields):
        return -u * u.dx()


class StandingWaves(opbench.Evolution):
    unknowns: ClassVar = ("u", "v")

    def rate(self, state, fields):
        u, v = state
        return v, u.laplace()


class Pointwise(opbench.Evolution):
    def rate(self, u, fields):
        smooth = np.tanh(u) / (2 + np.cos(u)) - np.log(1 + u**2) + np.sqrt(np.exp(u) + 1)
        return smooth - 2 ** (u / 2) + fields.t * abs(u + 9) * np.minimum(u, 9) / np.maximum(u, 9)


class Nested(opbench.Evolution):
    def rate(self, u, fields):
        return u * (u * u).dx()


class Branching(opbench.Evolution):
    def rate(self, u, fields):
        return u if u else -u


class Complex(opbench.Evolution):
    def rate(self, u, fields):
        return u.filtered(lambda kx, ky: kx)


class TooFew(opbench.Evolution):
    unknowns: ClassVar = ("u", "v")

    def rate(self, state, fields):
        return state[0]


class Misspelt(opbench.Evolution):
    def rate(self, u, fields):
        return u.dz()


class Shaken(opbench.Evolution):
    def rate(self, u, fields):
        pulse = np.exp(-(((fields.t - 0.33) / 1e-3) ** 2)) / 1e-3
        return pulse + 1000 * np.cos(1000 * fields.t) * fields.g


class Advection(opbench.Evolution):
    def rate(self, u, fields):
        return -u.dx()


class Heat(opbench.Evolution):
    def rate(self, u, fields):
        return u.laplace()


class Tracer(opbench.Evolution):
    unknowns: ClassVar = ("u", "v")

    def rate(self, state, fields):
        u, _ = state
        return -u.dx(), 1e-9 * u * u


class Schroedinger(opbench.Evolution):
    unknowns: ClassVar = ("p", "q")

    def rate(self, state, fields):
        p, q = state
        size = p * p + q * q
        return -0.01 * q.laplace() - size * q, 0.01 * p.laplace() + size * p
