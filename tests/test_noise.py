import numpy as np
import pytest
from scipy import stats

import opbench
from opbench.sampling.noise import Noise
from opbench.spaces import Nodal
from support import side_of

N = 20_000


@pytest.fixture(params=[0, 1], ids=["L2", "H1"])
def eps(request):
    """Unit noise of a kind, in orthonormal coordinates worked out from the values on a grid."""
    t0, x = request.param, np.arange(128) / 128

    def of_kind(noise):
        keys = {"dim": 1, "output.sobolev": t0, "output.modes": 33}
        fields = opbench.load("darcy", n=N, sigma=0.5, noise=noise, set=keys).on_grid(128)
        j = np.arange(33)
        angle = 2 * np.pi * np.outer(x, (j + 1) // 2)
        xi = np.where(j == 0, 1, np.sqrt(2) * np.where(j % 2, np.sin(angle), np.cos(angle)))
        return (fields.y - fields.y_clean)[:, 0] @ xi / 128 * np.maximum(1, j) ** t0 / 0.5

    return of_kind


def test_white_noise_is_standard_normal_in_the_output_space(eps):
    draws = eps("white")
    assert stats.kstest(draws.ravel(), "norm").pvalue > 0.01
    assert np.abs(np.cov(draws.T) - np.eye(33)).max() < 6 / np.sqrt(N)


def test_subgaussian_noise_has_its_variances_and_meets_the_tail_bound(eps):
    draws = eps("subgaussian")
    deviations = np.sqrt(6) / (np.pi * np.arange(1, 34))
    np.testing.assert_allclose(draws.std(0), deviations, rtol=0.025)
    assert stats.kstest((draws / deviations).ravel(), "norm").pvalue > 0.01
    t = np.linspace(0, 6, 61)
    tail = (np.linalg.norm(draws, axis=1)[:, None] >= t).mean(0)
    assert (tail <= 2 * np.exp(-(t**2) / 2)).all()


def test_bounded_noise_is_bounded_symmetric_and_not_gaussian(eps):
    draws = eps("bounded")
    assert 0.8 < np.linalg.norm(draws, axis=1).max() <= 1
    assert stats.ks_2samp(draws[: N // 2, 0], -draws[N // 2 :, 0]).pvalue > 0.01
    np.testing.assert_allclose(stats.kurtosis(draws), -1.2, atol=0.05)


def test_pointwise_noise_is_independent_at_each_point(darcy):
    train = opbench.load(darcy, sigma=0.1, noise="pointwise")
    fields = train.on_grid(8)
    draws = (fields.y - fields.y_clean).reshape(1100, -1) / 0.1
    assert stats.kstest(draws.ravel(), "norm").pvalue > 0.01
    assert np.abs(np.cov(draws.T) - np.eye(64)).max() < 0.2
    with pytest.raises(opbench.InputError, match="on_grid"):
        train[0]


def test_every_sigma_rescales_the_stored_draw(darcy):
    stored, larger = opbench.load(darcy, noisy=True), opbench.load(darcy, sigma=0.1)
    np.testing.assert_allclose(
        100 * (stored.y - stored.y_clean), larger.y - larger.y_clean, atol=2e-5
    )
    redrawn = stored.noise.observe(stored.y_clean, stored.metadata.y, 0, "train", np.arange(1100))
    np.testing.assert_array_equal(redrawn, stored.y)


def test_noise_is_independent_of_the_inputs_and_of_other_splits(darcy):
    train, val = (
        opbench.load(darcy, split, 40, sigma=1, noise="bounded") for split in ("train", "val")
    )
    profile = np.arange(1, 836)
    ours = ((train.y - train.y_clean) * profile).ravel()
    for other in (train.x_unit, (val.y - val.y_clean) * profile):
        assert abs(np.corrcoef(ours, other.ravel())[0, 1]) < 0.02


@pytest.mark.parametrize("noise", ["white", "subgaussian", "bounded", "pointwise"])
def test_a_noise_level_is_a_relative_error(darcy, noise):
    fields = opbench.load(darcy, noise_level=0.05, noise=noise).on_grid(48)
    energy = ((fields.y - fields.y_clean) ** 2).sum((1, 2, 3))
    level = np.sqrt(energy.mean()) * np.mean((fields.y_clean**2).sum((1, 2, 3)) ** -0.5)
    assert level == pytest.approx(0.05, rel=0.05)


def test_a_coarse_grid_leaves_out_the_noise_that_would_alias(darcy):
    fields = opbench.load(darcy, sigma=0.01).on_grid(8)
    assert np.var(fields.y - fields.y_clean) == pytest.approx(7 * 7 * 0.01**2, rel=0.03)


def test_a_pointwise_level_is_relative_to_l2_in_any_output_space():
    fields = opbench.load("darcy-smooth", n=200, noise="pointwise", noise_level=0.1).on_grid(32)
    level = np.std(fields.y - fields.y_clean) * np.mean((fields.y_clean**2).mean((1, 2, 3)) ** -0.5)
    assert level == pytest.approx(0.1, rel=0.05)


GRIDS = [
    Nodal.on((12, 9), placement="vertex", periodic=False, zero_boundary=True),
    Nodal.on((12, 9), placement="vertex", periodic=False),
    Nodal.on((12, 9), placement="centre", periodic=False),
    Nodal.on((12, 9)),
    Nodal.on((40,)),
    Nodal.on((5, 5, 5), placement="vertex", periodic=False, zero_boundary=True),
]


@pytest.mark.parametrize("space", GRIDS)
@pytest.mark.parametrize("kind", ["white", "subgaussian", "bounded"])
def test_noise_on_a_grid_has_its_level_and_fills_the_domain(space, kind):
    noise = Noise.at_level(kind, 0.1, side_of(space), 1)
    values = noise.observe(
        np.zeros((8000, space.modes)), side_of(space), 0, "train", np.arange(8000)
    )
    draws = space.to_orthonormal(values)
    assert np.sqrt((draws**2).sum(1).mean()) == pytest.approx(0.1, rel=0.02)
    energy = (draws**2).mean(0).reshape(space.shape)
    np.testing.assert_allclose(energy, np.flip(energy), rtol=0.25)
    axes = np.random.default_rng(0).normal(size=(3, space.modes)) * space.is_free
    np.testing.assert_allclose(
        noise.variances_along(axes, side_of(space)), (draws @ axes.T).var(0), rtol=0.06
    )


def test_decaying_noise_on_a_grid_is_that_of_its_sines(few_probes):
    keys = {"input.modes": 50, "input.grid": 17, "output.grid": 17, "cells": 16}
    keys |= {"noise": "subgaussian", "sigma": 0.5}
    fields = opbench.load("darcy-fno", n=4000, noisy=True, set=keys).on_grid()
    x, y = fields.coordinates
    for number, (j, k) in enumerate([(1, 1), (1, 2), (2, 1), (2, 2)], start=1):
        wave = 2 * np.sin(np.pi * j * x) * np.sin(np.pi * k * y)
        draws = ((fields.y - fields.y_clean)[:, 0] * wave).sum((1, 2)) / 16**2
        assert draws.std() == pytest.approx(0.5 * np.sqrt(6) / (np.pi * number), rel=0.04)
