import numpy as np
import pytest
from scipy import stats

import opbench
from opbench.recipes import read_recipe
from opbench_generators.resolution.defaults import with_defaults


def test_default_darcy_has_the_published_constants():
    resolved = with_defaults(read_recipe("darcy"))
    assert resolved.input.measure.radius == pytest.approx(0.18336, abs=5e-6)
    assert (resolved.drawn.space.modes, resolved.drawn.space.sobolev) == (835, 1.05)


def test_stored_inputs_are_uniform_on_the_cube(darcy):
    train = opbench.load(darcy)
    z = train.x_unit
    assert np.abs(z).max() <= 1 + 1e-6
    assert stats.kstest(z.ravel(), stats.uniform(-1, 2).cdf).pvalue > 0.01
    assert stats.kstest(z, stats.uniform(-1, 2).cdf, axis=0).pvalue.min() > 0.01 / z.shape[1]
    size = 0.18336 * np.maximum(1, np.hypot(*train.x_space.index.T)) ** -4.0
    np.testing.assert_allclose(np.abs(train.x * train.x_space.weight).max(0), size, rtol=0.02)


def test_the_median_contrast_is_as_designed(darcy):
    a = opbench.load(darcy).on_grid(32).x.reshape(1100, -1)
    assert np.median(a.max(1) / a.min(1)) == pytest.approx(1.8, abs=0.1)


@pytest.mark.parametrize("dim", [1, 2, 3])
@pytest.mark.parametrize("basis", ["fourier", "wavelet"])
def test_the_worst_corner_of_the_cube_stays_above_a_min(dim, basis):
    resolved = with_defaults(
        read_recipe("darcy", {"dim": dim, "input.kind": basis, "input.modes": 64})
    )
    space = resolved.drawn.space
    terms = space.decode(np.diag(resolved.input.measure.scale(space)), [1000, 100, 24][dim - 1])
    assert 0.1 <= 1 - np.abs(terms).sum(0).max() < 0.6


def test_a_normal_law_goes_through_exp():
    keys = {"measure.law": "normal", "input.link": "exp", "dim": 1}
    train = opbench.load("darcy", n=500, set=keys)
    assert stats.kstest(train.x_unit.ravel(), "norm").pvalue > 0.01
    expected = np.exp(1 + train.x_space.decode(train.x, 16))
    np.testing.assert_allclose(train.on_grid(16).x[:, 0], expected, rtol=1e-6)


def test_a_ball_holds_its_inputs_and_keeps_the_permeability_above_a_min():
    train = opbench.load("darcy", n=400, set={"measure.law": "ball", "input.modes": 100})
    space, measure = train.x_space, train.metadata.origin.resolved.input.measure
    in_l2 = train.x * space.weight
    norms = np.linalg.norm(in_l2 * space.frequency**4, axis=1) / measure.radius
    assert 0.999 < norms.max() <= 1
    assert 0.3 < np.mean(norms < 0.999) < 0.7
    # By Cauchy and Schwarz, this is how low any function of the ball gets.
    lowest = np.linalg.norm(space.decode(np.diag(measure.scale(space)), 64), axis=0).max()
    assert 0.1 <= 1 - lowest < 0.5
    assert train.metadata.origin.kappa == train.metadata.origin.theory.best.kappa == 1
