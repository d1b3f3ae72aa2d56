import numpy as np
import pytest
import torch

import opbench
from opbench.access.describe import describe
from opbench.baselines import approximators, lipschitz


@pytest.mark.parametrize("approximator", approximators.APPROXIMATORS)
def test_the_operator_network_beats_an_affine_map_and_survives_saving(approximator):
    train, val = opbench.load("obstacle-1d", n=500), opbench.load("obstacle-1d", "val", 100)
    model = opbench.baselines.get(f"lipschitz-{approximator}")(train, steps=700, N=16)
    linear = opbench.score(opbench.baselines.get("ridge")(train)(val), val).mse
    assert opbench.score(model(val), val).mse < linear / 2
    model.save("model.npz")
    np.testing.assert_allclose(opbench.baselines.load("model.npz")(val), model(val), atol=1e-6)


@pytest.mark.parametrize(
    ("recipe", "s", "t", "counts"),
    [("obstacle", 1, 1 / 2, [8] * 8), ("obstacle-1d", 1, 1, [64, 32, 22, 16, 13, 11, 10, 8])],
)
def test_each_output_depends_on_as_many_inputs_as_remark_4_5_gives_it(recipe, s, t, counts):
    assert describe(recipe).origin.theory.exponents[:2] == (s, t)
    model = lipschitz.fit(opbench.load(recipe, n=20), N=8, steps=1)
    network, x = lipschitz.Network(model.arrays), torch.rand(9, max(counts))
    for parameter in network.parameters():
        torch.nn.init.uniform_(parameter)
    slopes = torch.autograd.functional.jacobian(lambda x: network(x).sum(0), x)
    seen = slopes.abs().sum(1) > 0
    assert seen.tolist() == (np.arange(max(counts)) < np.array(counts)[:, None]).tolist()
    network(x).sum().backward()
    assert model.parameters == sum(int(p.grad.count_nonzero()) for p in network.parameters())


def test_a_fles_unit_is_a_rounded_relu_and_has_no_gradient():
    values = torch.linspace(-80, 51.4, 5000, requires_grad=True)
    units = approximators.floor_exponential_step(values)
    assert units.tolist() == (values.relu() + 0.5).floor().tolist()
    assert not units.requires_grad
