import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from opbench.sampling.philox import PURPOSES, SPLITS, Stream

STREAM = Stream(7, "train", "input")


def test_draws_are_pinned():
    assert STREAM.bits(np.array([0, 5]), 200)[:, [0, 199]].tolist() == [
        [703200164, 2947193378],
        [2313803540, 3782913689],
    ]
    np.testing.assert_allclose(
        STREAM.normal(np.array([3]), 3)[0], [-0.7203611, -0.3455539, -1.1882707], atol=1e-6
    )


@given(st.lists(st.integers(0, 300), min_size=1, max_size=20), st.integers(1, 300))
def test_a_draw_depends_on_its_sample_and_position_alone(samples, count):
    for draw in (STREAM.uniform, STREAM.normal):
        everything = draw(np.arange(301), 300)
        np.testing.assert_array_equal(draw(np.array(samples), count), everything[samples, :count])


def test_no_two_streams_samples_or_pages_overlap():
    keys = itertools.product((0, 1), SPLITS, PURPOSES)
    words = np.concatenate([Stream(*key).bits(np.arange(50), 512).view(np.uint64) for key in keys])
    assert len(np.unique(words)) == words.size


@pytest.mark.parametrize(
    ("name", "law"), [("uniform", stats.uniform(-1, 2)), ("normal", stats.norm)]
)
def test_draws_follow_their_law_and_are_uncorrelated(name, law):
    draws = getattr(STREAM, name)(np.arange(4000), 150)
    assert stats.kstest(draws.ravel(), law.cdf).pvalue > 0.01
    for values in (draws, draws**2):
        assert np.abs(np.corrcoef(values.T) - np.eye(150)).max() < 5 / np.sqrt(4000)
    assert abs(np.corrcoef(draws[:-1].ravel(), draws[1:].ravel())[0, 1]) < 4 / np.sqrt(draws.size)
