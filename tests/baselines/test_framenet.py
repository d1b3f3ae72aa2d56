import math

import numpy as np
import pytest
import torch

import opbench
from opbench import baselines
from opbench.baselines import components, descent, framenet, framenet_erm
from opbench.baselines.coordinates import regression
from opbench.baselines.framenet_class import Family, realise
from opbench.baselines.framenet_network import Network
from opbench.loader.blinded import Context, blind
from support import stop_training_at

KAPPA = 1.5  # of darcy
M, B = 100, 10


def error(model, data):
    return opbench.score(model(data), data).relative_l2


def largest_norm(layers, power):
    """Of the network's output on the cube, as far as ascent from random corners finds it."""
    torch.manual_seed(0)
    z = torch.randn(50, layers[0][0].shape[1], dtype=torch.float64).sign().requires_grad_()
    for _ in range(20):
        values = z
        for weights, biases in layers:
            out = values @ torch.tensor(weights).T + torch.tensor(biases)
            values = out.relu() ** power
        (slope,) = torch.autograd.grad(out.square().sum(), z)
        z.data = (z.data + 0.5 * slope.sign()).clamp(-1, 1)
    return float(out.detach().norm(dim=1).max())


def assert_is_member(model, family, train):
    allowed, layers = (
        family.limits(family.N_for(len(train), KAPPA)),
        framenet.layers_of(model.arrays),
    )
    parameters = np.concatenate([part.ravel() for layer in layers for part in layer])
    assert len(layers) - 1 <= allowed.depth
    assert max(max(weights.shape) for weights, _ in layers) <= allowed.width
    assert model.parameters == np.count_nonzero(parameters) <= allowed.size
    assert np.abs(parameters).max() <= M
    assert largest_norm(layers, family.q) <= B

    z = train.x_unit[:, : layers[0][0].shape[1]]
    for weights, biases in layers:
        out = z @ weights.T + biases
        z = np.maximum(0, out) ** family.q
    np.testing.assert_allclose(model(train), train.y_space.rows(out)[0], atol=1e-9)


def test_framenets_sizes_follow_the_theorems():
    sparse, full, repu = Family(1, 1, 20, 600), Family(1, 1, 128), Family(2, 1, 256, 8000)
    assert sparse.limits(sparse.N_for(10_000, 1)) == (5, 20 * 100, 600 * 100)
    assert full.limits(full.N_for(1000, 1)) == (3, 128 * 10, np.inf)
    assert repu.limits(repu.N_for(10_000, 1)) == (2, 256 * 7, 8000 * 7)


@pytest.mark.parametrize(("power", "sparse"), framenet.FAMILIES)
@pytest.mark.parametrize("n", [5, 100])
def test_a_fitted_framenet_is_a_member_of_the_papers_class(darcy, power, sparse, n):
    train = opbench.load(darcy, n=n, noisy=True)
    model = framenet.fit(train, power, sparse, steps=100)
    assert_is_member(model, framenet.FAMILIES[power, sparse], train)


@pytest.mark.parametrize("power", [1, 2])
def test_the_plain_layers_are_the_network_that_was_trained(darcy, power):
    data = regression(opbench.load(darcy, n=50))
    chosen = components.principal(data, 12, 7)
    network = Network(chosen, 9, 3, power)
    for weight in network.parameters():
        weight.data += 0.2 * torch.randn_like(weight)
    z = data.z[:, :12]
    trained = network(torch.tensor(z * chosen.scale, dtype=torch.float32)).detach().numpy()
    plain = realise(network.plain_layers(), power, z)
    np.testing.assert_allclose(plain, chosen.mean + trained @ chosen.decoder, atol=1e-5)


def test_every_layer_is_trained(darcy):
    train, val = opbench.load(darcy, n=300), opbench.load(darcy, "val")
    start, trained = (framenet.fit(train, power=2, steps=steps) for steps in (1, 600))
    for (before, _), (after, _) in zip(
        *(framenet.layers_of(model.arrays) for model in (start, trained)), strict=True
    ):
        assert np.linalg.norm(after - before) > 0.05 * np.linalg.norm(after)
    assert error(trained, val) < 1e-3


@pytest.mark.parametrize("sigma", [1e-3, 1e-2])
def test_the_penalty_keeps_the_noise_out_as_well_as_kernel_ridge_does(darcy, sigma):
    train, val = opbench.load(darcy, n=200, sigma=sigma), opbench.load(darcy, "val")
    assert error(framenet.fit(train), val) < error(baselines.get("kernel-ridge")(train), val)


def test_the_inputs_and_outputs_reach_as_far_as_the_data_varies():
    train, val = opbench.load("singular-values", n=600), opbench.load("singular-values", "val", 100)
    model = framenet.fit(train, steps=20)
    assert framenet.layers_of(model.arrays)[0][0].shape[1] == 256
    assert error(model, val) < 1.05 * error(baselines.get("ridge")(train), val)


@pytest.mark.parametrize("power", [1, 2])
def test_a_sparse_framenet_learns_where_no_rate_is_proven(power):
    train, val = opbench.load("obstacle-1d", n=500), opbench.load("obstacle-1d", "val", 100)
    model = framenet.fit(train, power, sparse=True, steps=700)
    assert model.parameters <= framenet.UNPROVEN_C_S * math.sqrt(500)
    linear = opbench.score(baselines.get("ridge")(train)(val), val).mse
    assert opbench.score(model(val), val).mse < linear / 5


@pytest.mark.parametrize("sparse", [False, True])
def test_the_theorems_estimator_fits_its_samples_better_than_the_truth_does(darcy, sparse):
    train = opbench.load(darcy, n=100, noisy=True)
    model, family = (
        framenet_erm.fit(train, sparse),
        framenet_erm.SPARSE if sparse else framenet_erm.FULL,
    )
    assert_is_member(model, family, train)
    assert not model.uses_symmetries
    outputs = len(framenet.layers_of(model.arrays)[-1][1])
    risk, of_truth = (
        np.square(y - train.y)[:, :outputs].sum() for y in (model(train), train.y_clean)
    )
    assert risk < 0.8 * of_truth
    assert error(model, opbench.load(darcy, "val")) < 0.05


def test_the_theorems_estimator_needs_a_theorem():
    with pytest.raises(opbench.InputError, match="No theorem"):
        framenet_erm.fit(opbench.load("obstacle-1d", n=5))


@pytest.mark.parametrize("name", ["framenet-relu-sparse", "pca-net", "deeponet", "lipschitz-relu"])
def test_a_network_of_vectors_has_a_named_budget_and_resumes(name, tmp_path, monkeypatch):
    data = opbench.load("obstacle-1d", n=200)
    train = blind(data, context=Context(workdir=tmp_path, budget="quick"))
    whole = baselines.get(name)(train)
    assert (whole.budget_name, whole.uses_symmetries) == ("quick", True)
    taken = stop_training_at(8, monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        baselines.get(name)(train)
    np.testing.assert_allclose(baselines.get(name)(train)(data), whole(data), atol=1e-6)
    assert len(taken) == whole.steps + 1


def test_a_sparse_framenet_never_goes_back_to_a_network_that_was_not_yet_pruned():
    train, val = opbench.load("singular-values", n=300), opbench.load("singular-values", "val", 50)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(descent, "CLEARLY_BETTER", math.inf)  # the best is always gone back to
        kept = framenet.fit(train, sparse=True, N=1, steps=100)
    assert error(kept, val) < 1.05 * error(framenet.fit(train, sparse=True, N=1, steps=100), val)
