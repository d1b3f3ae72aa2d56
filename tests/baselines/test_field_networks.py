from functools import partial

import numpy as np
import pytest
import torch
from neuralop.layers import spectral_convolution

import opbench
from opbench import baselines
from opbench.baselines import field_network, fno, transolver, unet
from opbench.baselines.field_network import Shape
from opbench.loader.blinded import Context, blind
from opbench.spaces import Fourier
from support import stop_training_at

random = np.random.default_rng(0)
NETWORKS = {"unet": unet.UNET, "fno": fno.PUBLISHED, "transolver": transolver.SMALL}


def randomised(network):
    """Some layers start at zero, which would hide the others."""
    torch.manual_seed(0)
    for weight in network.parameters():
        weight.data += 0.05 * torch.randn_like(weight)
    return network


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize("periodic", [False, True])
@pytest.mark.parametrize("grid", [(3,), (600,), (5, 4), (85, 50), (17, 6, 9)])
def test_a_network_takes_any_grid_and_channels_and_trains_every_weight(name, periodic, grid):
    network = randomised(NETWORKS[name].build(Shape(3, 2, grid, periodic)))
    answer = network(torch.randn(2, 3, *grid))
    assert answer.shape == (2, 2, *grid)
    answer.square().sum().backward()
    assert all(weight.grad.abs().sum() > 0 for weight in network.parameters())


@pytest.mark.parametrize("shape", [(5,), (4, 6), (3, 4, 5)])
def test_the_unets_padding_and_its_gradient_are_torchs_circular_ones(shape):
    fields = torch.randn(2, 3, *shape, dtype=torch.float64, requires_grad=True)
    expected = torch.nn.functional.pad(fields, [2] * 2 * len(shape), "circular")
    assert torch.equal(unet._Wrapped.apply(fields, 2), expected)
    assert torch.autograd.gradcheck(lambda x: unet._Wrapped.apply(x, 2), fields, fast_mode=True)


def test_the_unet_has_no_edge_on_the_torus():
    network, fields = (
        randomised(unet.Network(Shape(1, 2, (64, 64), True))),
        torch.randn(1, 1, 64, 64),
    )
    torch.testing.assert_close(network(fields.roll(32, 2)), network(fields).roll(32, 2))


def test_the_transolver_minds_neither_the_order_nor_the_number_of_its_points():
    network, points = (
        randomised(transolver.Network(Shape(3, 2, (50,), False))),
        torch.randn(2, 3, 50),
    )
    order = torch.randperm(50).repeat(2)
    torch.testing.assert_close(
        network(points[..., order]), network(points)[..., order], atol=1e-4, rtol=0
    )


@pytest.mark.parametrize(
    ("modes", "shape", "options"),
    [
        ((6,), (17,), {}),
        ((8,), (8,), {}),
        ((6, 6), (16, 15), {}),
        ((8, 8), (8, 8), {}),
        ((12, 12), (8, 8), {}),
        ((5, 4), (12, 12), {"separable": True}),
        ((4, 4), (12, 12), {"max_n_modes": (8, 5)}),
        ((4, 4), (12, 12), {"factorization": "tucker", "implementation": "factorized"}),
        ((4, 6, 4), (8, 10, 9), {}),
    ],
)
def test_the_fnos_layer_is_neuraloperators_where_that_is_right(modes, shape, options):
    theirs, ours = (
        kind(3, 3, modes, **options)
        for kind in (spectral_convolution.SpectralConv, fno.SpectralConv)
    )
    ours.load_state_dict(theirs.state_dict())
    fields = torch.randn(2, 3, *shape)
    torch.testing.assert_close(ours(fields), theirs(fields), atol=1e-5, rtol=0)


@pytest.mark.parametrize("shape", [(17,), (17, 16), (17, 17), (16, 17), (9, 11, 9)])
def test_the_fnos_layer_gives_one_function_on_odd_and_even_grids(shape):
    dim, space = len(shape), Fourier(dim=len(shape), modes=3 * len(shape))
    layer, waves = fno.SpectralConv(1, 1, (6,) * dim), random.normal(size=(2, 1, space.modes))

    def image(size, **options):
        values = layer(torch.tensor(space.decode(waves, size), dtype=torch.float32), **options)
        return space.encode(values.detach().numpy())

    np.testing.assert_allclose(image(shape), image(12), atol=1e-5)
    np.testing.assert_allclose(image(12, output_shape=shape), image(12), atol=1e-5)


def test_the_fno_scores_alike_on_grids_that_it_was_not_trained_on(darcy):
    # An odd grid has no half shifts to average over.
    plain = partial(fno.fit, symmetric=False)
    options = {"sizes": 60, "train_grid": 16, "test_grids": [16, 17, 48], "budget": "quick"}
    board = opbench.leaderboard(darcy, plain, baselines="none", **options)
    errors = [result.score.relative_l2 for result in board.results]
    assert max(errors) < min(0.015, 1.2 * errors[0])


@pytest.mark.parametrize("name", ["darcy-dirichlet", "obstacle-1d", "darcy-lognormal"])
def test_the_unet_beats_an_affine_map_within_seconds(name):
    train, val = opbench.load(name, n=100), opbench.load(name, "val", 20)
    ours = opbench.score(baselines.get("unet")(train, steps=600 if "1d" in name else 250)(val), val)
    assert ours.relative_l2 < opbench.score(baselines.get("ridge")(train)(val), val).relative_l2


@pytest.mark.parametrize("name", ["unet", "fno"])
def test_a_stopped_fit_resumes_to_the_network_of_an_undisturbed_one(name, tmp_path, monkeypatch):
    data = opbench.load("obstacle-1d", n=30)
    train = blind(data, context=Context(workdir=tmp_path))
    whole = baselines.get(name)(train, steps=45)
    steps = stop_training_at(26, monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        baselines.get(name)(train, steps=45)
    resumed = baselines.get(name)(train, steps=45)
    assert (len(steps), list(tmp_path.iterdir())) == (46, [])
    assert resumed.earlier_seconds > 0
    np.testing.assert_allclose(resumed(data), whole(data), atol=1e-6)


def test_a_budget_is_counted_in_steps_and_recorded_with_the_device_and_the_symmetries():
    seen = []

    def spy(train):
        seen.append(train.budget)
        return baselines.get("mean")(train)

    options = {"baselines": "unet", "sizes": 9, "budget": "quick", "progress": False}
    board = opbench.leaderboard("obstacle-1d", spy, **options)
    mine, result = board.results
    assert (seen, mine.budget_name, mine.uses_symmetries) == (["quick"], None, False)
    assert (result.budget_name, result.steps, result.device) == ("quick", 12, "cpu")
    assert result.uses_symmetries
    assert "12 (quick)" in str(board)
    with pytest.raises(opbench.InputError, match="did you mean long"):
        opbench.leaderboard("obstacle-1d", budget="longer")


def test_a_network_that_trains_at_cell_centres_is_ranked_by_what_it_predicts():
    store = opbench.generate("darcy-dirichlet", n=20, n_val=0, n_test=5, progress=False)
    test, quick = opbench.load(store, "test"), partial(transolver.fit, steps=5)
    (result,) = opbench.leaderboard(store, quick, baselines="none").results
    assert result.score.mse == pytest.approx(
        opbench.score(quick(opbench.load(store))(test), test).mse
    )


@pytest.mark.parametrize("name", NETWORKS)
def test_a_network_learns_in_three_dimensions(name):
    fields = opbench.load("darcy-3d", n=24).on_grid(8)
    train = blind(fields, grid=8)
    model, mean = baselines.get(name)(train, steps=120), fields.y.mean(0)
    assert np.linalg.norm(model(train) - fields.y) < 0.6 * np.linalg.norm(mean - fields.y)


def test_a_fit_that_diverges_says_so():
    reckless = unet.UNET._replace(rates={2: 1.0})
    with pytest.raises(opbench.OpbenchError, match="Training diverged"):
        field_network.fit(reckless, blind(opbench.load("darcy", n=24), grid=16), steps=30)
