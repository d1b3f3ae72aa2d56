import numpy as np
import pytest
import pywt
import torch
from hypothesis import given
from hypothesis import strategies as st

import opbench
from opbench.spaces import Fourier, Spline
from opbench.spaces.elements import Line
from opbench.spaces.pyramid import Pyramid
from opbench.spaces.spline import Biorthogonal
from support import SMALL, relative_errors

random = np.random.default_rng(0)
riesz_bases = st.builds(
    lambda dim, levels: Biorthogonal(dim=dim, modes=2 ** (dim * min(levels, 8 // dim))),
    st.integers(1, 3),
    st.integers(0, 8),
)
pyramids = st.builds(
    lambda dim, modes, sobolev: Pyramid.over(Fourier(dim=dim, modes=modes, sobolev=sobolev)),
    st.integers(1, 3),
    st.integers(1, 150),
    st.sampled_from([0, 1]),
)


def full_grid(frame):
    """A grid whose interpolant is exact on the span."""
    return frame.span.side + (2 if isinstance(frame, Pyramid) else 0)


@given(riesz_bases | pyramids)
def test_decoding_undoes_encoding_on_the_span(frame):
    f = frame.span.decode(random.normal(size=(2, frame.span.modes)), full_grid(frame))
    np.testing.assert_allclose(frame.decode(frame.encode(f), full_grid(frame)), f, atol=1e-9)


@given(riesz_bases, st.sampled_from([0, 1.5]))
def test_encoding_undoes_decoding_in_a_riesz_basis(frame, sobolev):
    frame = Biorthogonal(dim=frame.dim, modes=frame.modes, sobolev=sobolev)
    c = random.normal(size=(2, frame.modes))
    np.testing.assert_allclose(frame.encode(frame.decode(c, 2 * frame.side)), c, atol=1e-9)


def test_a_redundant_frame_encodes_to_the_least_coefficients():
    frame = Pyramid.over(Fourier(dim=2, modes=200))
    elements = frame.decode(np.eye(frame.modes), 19).reshape(frame.modes, -1)
    assert frame.modes > 1.5 * np.linalg.matrix_rank(elements) == 300
    f = random.normal(size=frame.modes) @ elements
    least = np.linalg.lstsq(elements.T, f, rcond=1e-10)[0]
    np.testing.assert_allclose(frame.encode(f.reshape(19, 19)), least, atol=1e-10)


@given(riesz_bases | pyramids)
def test_the_frame_bounds_hold_on_random_functions_and_are_attained(frame):
    low, high = frame.bounds
    f = random.normal(size=(20, frame.span.modes))
    norms = np.linalg.norm(f, axis=1)
    for coefficients, least, most in (
        (frame.analyse(f), low, high),
        (frame.from_span(f), 1 / high, 1 / low),
    ):
        ratios = np.linalg.norm(coefficients, axis=1) / norms
        assert least * (1 - 1e-8) <= ratios.min() <= ratios.max() <= most * (1 + 1e-8)
    singular = np.linalg.svdvals(frame.to_span(np.eye(frame.modes)))
    assert (low, high) == pytest.approx((singular[-1], singular[0]), rel=1e-6)


def test_a_pyramids_bounds_are_those_of_its_windows():
    assert Pyramid.over(Fourier(dim=2, modes=835)).bounds == pytest.approx((0.5**0.5, 1), rel=1e-4)


@pytest.mark.parametrize(
    ("frame", "grid", "tolerance"),
    [
        (Biorthogonal(dim=1, modes=16), 2**14, 1e-5),
        (Biorthogonal(dim=2, modes=16), 512, 1e-3),
        (Pyramid.over(Fourier(dim=2, modes=60)), 16, 1e-12),
    ],
)
def test_coefficients_are_inner_products_with_the_dual_under_fine_quadrature(
    frame, grid, tolerance
):
    identity, z = np.eye(frame.modes), random.normal(size=(1, frame.span.modes))
    primal, dual = (
        decode(identity, grid).reshape(frame.modes, -1)
        for decode in (frame.decode, frame.decode_dual)
    )
    f = frame.span.decode(z, grid).ravel()
    np.testing.assert_allclose(dual @ f / len(f), frame.from_span(z)[0], atol=10 * tolerance)
    np.testing.assert_allclose(primal @ f / len(f), frame.analyse(z)[0], atol=10 * tolerance)
    assert np.mean(f**2) == pytest.approx((z**2).sum(), rel=tolerance)


def test_biorthogonal_coefficients_are_those_of_pywavelets():
    values = random.normal(size=64)
    with pytest.warns(UserWarning, match="Level value"):
        levels = pywt.wavedec(values / 8, "bior2.4", mode="periodization", level=6)
    np.testing.assert_allclose(
        Biorthogonal(dim=1, modes=64).encode(values), np.concatenate(levels), atol=1e-12
    )


def test_encoding_is_the_orthogonal_projection_onto_the_span():
    line, u = Line(5, 3), random.normal(size=(1, 15))
    frame = Biorthogonal(dim=1, modes=8)
    projected = Spline(dim=1, modes=8).element_encoder(line).encode(u)
    np.testing.assert_allclose(
        frame.to_span(frame.element_encoder(line).encode(u)), projected, atol=1e-12
    )


@pytest.mark.parametrize(
    ("recipe", "basis", "frame"),
    [("darcy", "fourier", "pyramid"), ("obstacle-1d", "spline", "biorthogonal")],
)
def test_a_function_has_the_same_noise_and_score_in_every_frame_of_a_span(recipe, basis, frame):
    plain, framed = (
        opbench.load(
            opbench.generate(recipe, n=40, out=f"{kind}.zarr", set={"output.kind": kind}, **SMALL),
            noise="subgaussian",
            noise_level=0.1,
        )
        for kind in (basis, frame)
    )
    assert (framed.y_space.kind, framed.y_space.span) == (frame, plain.y_space)
    assert framed.noise == plain.noise
    np.testing.assert_allclose(plain.in_frame(frame).y, framed.y, atol=1e-6)
    np.testing.assert_allclose(framed.in_frame("orthonormal").y, plain.y, atol=1e-6)
    np.testing.assert_allclose(framed.on_grid(12).y, plain.on_grid(12).y, atol=2e-6)

    ridge, fields = opbench.baselines.get("ridge"), framed.on_grid(64)
    for predict in (lambda d: d.y, lambda d: d.on_grid(64).y, lambda d: ridge(d)(d)):
        one, *others = (
            opbench.score(predict(d), d) for d in (plain, framed, plain.in_frame(frame))
        )
        for other in others:
            assert (other.mse, other.relative_l2) == pytest.approx(
                (one.mse, one.relative_l2), rel=1e-4
            )
    decoded = opbench.nn.Decoder(fields)(torch.tensor(framed.y))
    np.testing.assert_allclose(decoded, fields.decode(framed.y), atol=1e-5)
    np.testing.assert_allclose(
        opbench.nn.Encoder(fields)(decoded), fields.encode(decoded), atol=1e-5
    )
    assert opbench.verify(f"{frame}.zarr", samples=1, solver="batched")


def test_coefficients_that_decode_to_nothing_cost_nothing(darcy):
    test = opbench.load(darcy, "test").in_frame("pyramid")
    junk = random.normal(size=test.y.shape)
    junk -= test.y_space.from_span(test.y_space.to_span(junk))
    assert np.abs(junk).max() > 1
    assert opbench.score(test.y + junk, test).relative_l2 < 1e-7


def test_biorthogonal_obstacles_are_their_coefficients_and_stay_below_the_solution():
    train = opbench.load("obstacle-1d", n=8, set={"input.kind": "biorthogonal"})
    fields = train.on_grid()
    assert (fields.y >= fields.x).all()
    assert fields.contact.any(-1).all()
    assert relative_errors(train.x_space.encode(fields.x[:, 0]), train.x).max() < 1e-5


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"input.kind": "pyramid"}, "drawn in a basis"),
        ({"input.kind": "biorthogonal", "input.modes": 50}, "give 64 modes"),
        ({"output.kind": "biorthogonal", "output.modes": 50}, "give 64 modes"),
        ({"output.kind": "biorthogonal", "output.sobolev": 1}, "measured in L2"),
        ({"output.kind": "spline"}, "out of reach"),
        ({"output.kind": "pyramid", "output.modes": 9000}, "at most 8,192"),
        ({"output.kind": "pyramid", "problem.boundary": "dirichlet"}, "boundary condition"),
    ],
)
def test_a_frame_that_cannot_serve_is_refused(keys, cause):
    with pytest.raises(opbench.InputError, match=cause):
        opbench.generate("darcy", set=keys)


def test_a_view_needs_a_frame_of_the_same_span(darcy):
    with pytest.raises(opbench.InputError, match="span of a spline"):
        opbench.load(darcy, n=1).in_frame("biorthogonal")


def test_a_view_keeps_truncated_inputs_and_refuses_truncated_outputs(darcy):
    train = opbench.load(darcy, n=1)
    assert train.truncate(x_modes=8).in_frame("pyramid").x.shape == (1, 8)
    with pytest.raises(opbench.InputError, match="before truncate"):
        train.truncate(y_modes=8).in_frame("pyramid")


def test_a_model_on_the_leaderboard_cannot_answer_in_another_frame_unnoticed():
    def fit(train):
        mean = train.in_frame("orthonormal").y.mean(0)
        return lambda inputs: np.tile(mean, (len(inputs), 1))

    store = opbench.generate("darcy", n=9, n_val=0, n_test=4, set={"output.kind": "pyramid"})
    ours, mean = opbench.leaderboard(store, fit, baselines="mean", progress=False).results
    assert "own frame" in ours.failure
    assert mean.score.relative_l2 < 0.3
