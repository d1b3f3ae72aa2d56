"""Gray and Scott's reaction of two chemicals, u + 2 v -> 3 v, which grows spots and stripes."""

import opbench


class GrayScott(opbench.Evolution):
    feed: float = 0.04
    kill: float = 0.06
    diffusion: float = 4e-5

    unknowns = ("u", "v")

    def rate(self, state, fields):
        u, v = state
        reaction = u * v**2
        return (
            2 * self.diffusion * u.laplace() - reaction + self.feed * (1 - u),
            self.diffusion * v.laplace() + reaction - (self.feed + self.kill) * v,
        )
