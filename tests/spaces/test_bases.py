import numpy as np
import pytest
import pywt
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import RegularGridInterpolator

from opbench.spaces import BASES, Fourier, Nodal, Spline
from opbench.spaces.elements import Line
from opbench.spaces.wavelet import Wavelet

random = np.random.default_rng(0)
bases = st.builds(
    lambda kind, dim, modes, sobolev: BASES[kind](dim=dim, modes=modes, sobolev=sobolev),
    st.sampled_from(sorted(BASES)),
    st.integers(1, 3),
    st.integers(1, 70),
    st.sampled_from([0, 1, 1.5]),
)


def test_fourier_modes_are_ordered_by_norm_and_then_lexicographically():
    assert Fourier(dim=2, modes=6).index.tolist() == [
        [0, 0],
        [0, 1],
        [1, 0],
        [1, 1],
        [0, 2],
        [2, 0],
    ]
    assert Fourier.modes_within(2, 33) == 835


def test_a_fourier_mode_is_the_function_that_its_index_names():
    space = Fourier(dim=2, modes=30, sobolev=1)
    x, y = np.meshgrid(np.arange(5) / 5, np.arange(7) / 7, indexing="ij")
    expected = 2 * np.sin(4 * np.pi * x) * np.cos(2 * np.pi * y) / np.hypot(3, 2)
    mode = (space.index == [3, 2]).all(1)
    np.testing.assert_allclose(space.decode(mode, (5, 7)), expected, atol=1e-14)


@given(bases, st.integers(1, 70))
def test_a_prefix_is_a_truncation(space, extra):
    wider = type(space)(**space.model_dump() | {"modes": space.modes + extra})
    x = random.normal(size=(2, space.modes))
    np.testing.assert_allclose(wider.decode(x, 5), space.decode(x, 5), atol=1e-10)


@given(bases, st.lists(st.integers(1, 9), min_size=3, max_size=3))
def test_grids_and_scattered_points_agree(space, shape):
    shape, x = shape[: space.dim], random.normal(size=(2, space.modes))
    points = np.indices(shape).reshape(space.dim, -1).T / shape
    np.testing.assert_allclose(
        space.evaluate(x, points - 2 * space.is_periodic),
        space.decode(x, shape).reshape(2, -1),
        atol=1e-9,
    )


@pytest.mark.parametrize(
    ("space", "grid", "tolerance"),
    [
        (Fourier(dim=2, modes=100), 32, 1e-13),
        (Fourier(dim=3, modes=50), 12, 1e-13),
        (Wavelet(dim=1, modes=32), 2**14, 1e-9),
        (Wavelet(dim=1, modes=32, vanishing_moments=8), 3001, 1e-8),
        (Wavelet(dim=1, modes=32, vanishing_moments=38), 2**11, 1e-9),
        (Wavelet(dim=2, modes=40), 512, 1e-6),
        (Spline(dim=1, modes=20), 2**14, 1e-5),
        (Spline(dim=2, modes=40), 512, 1e-3),
        (Wavelet(dim=3, modes=20), 96, 2e-5),
    ],
)
def test_point_values_are_orthonormal_under_fine_quadrature(space, grid, tolerance):
    values = space.decode(np.eye(space.modes), grid).reshape(space.modes, -1)
    np.testing.assert_allclose(
        values @ values.T / values.shape[1], np.eye(space.modes), atol=tolerance
    )
    np.testing.assert_allclose(np.abs(values).max(1), space.peak, rtol=0.15)
    assert (np.abs(values).max(1) <= space.peak * (1 + 1e-4)).all()


@pytest.mark.parametrize("moments", [5, 7])
def test_wavelet_values_are_the_limit_of_pywavelets_cascade(moments):
    space, x = Wavelet(dim=1, modes=8, vanishing_moments=moments), random.normal(size=8)
    levels = np.split(np.pad(x, (0, 2**16 - 8)), 2 ** np.arange(16))
    cascade = 2**8 * pywt.waverec(levels, f"db{moments}", mode="periodization")
    np.testing.assert_allclose(space.decode(x, 2**16), cascade, atol=0.01)


@pytest.mark.parametrize("kind", ["sine", "cosine"])
@pytest.mark.parametrize("centred", [False, True])
def test_half_waves_are_orthonormal_and_encoding_undoes_decoding(kind, centred):
    space = BASES[kind](dim=2, modes=BASES[kind].modes_within(2, 7))
    values = space.decoder(space.grid(16, centred=True).axes).decode(np.eye(space.modes))
    np.testing.assert_allclose(
        np.einsum("ixy,jxy", values, values) / 256, np.eye(space.modes), atol=1e-13
    )
    grid, x = space.grid(8, centred), random.normal(size=(3, space.modes))
    np.testing.assert_allclose(
        space.encoder(grid).encode(space.decoder(grid.axes).decode(x)), x, atol=1e-12
    )


@pytest.mark.parametrize("dim", [1, 2, 3])
@pytest.mark.parametrize("size", [13, 16])
def test_fourier_encoding_undoes_decoding(dim, size):
    space = Fourier(dim=dim, modes=Fourier.modes_within(dim, 13), sobolev=1)
    x = random.normal(size=(3, space.modes))
    np.testing.assert_allclose(space.encode(space.decode(x, size)), x, atol=1e-12)


def test_a_grid_stands_for_its_trigonometric_interpolant():
    space, values = Fourier(dim=1, modes=21), random.normal(size=8)
    np.testing.assert_allclose(space.decode(space.encode(values), 8), values, atol=1e-13)
    assert not space.encode(values)[9:].any()


@pytest.mark.parametrize(("dim", "modes", "size"), [(1, 16, 1024), (2, 64, 512), (3, 8, 128)])
def test_wavelet_encoding_undoes_decoding_at_second_order(dim, modes, size):
    space, x = Wavelet(dim=dim, modes=modes, sobolev=1), random.normal(size=modes)
    coarse, fine = (np.abs(space.encode(space.decode(x, n)) - x).max() for n in (size // 2, size))
    assert fine < 3e-3
    assert coarse / fine == pytest.approx(4, rel=0.1)


@pytest.mark.parametrize("kind", BASES)
@pytest.mark.parametrize("line", [Line(12), Line(3, 4), Line(1, 6)])
def test_encoding_a_finite_element_function_gives_its_inner_products(kind, line):
    space, u = BASES[kind](dim=1, modes=16), random.normal(size=line.size)
    points, weights = Line(line.cells * 512).gauss(6)
    products = space.evaluate(np.eye(16), points) @ (weights * (line.basis(points) @ u))
    np.testing.assert_allclose(space.element_encoder(line).encode(u[None])[0], products, atol=2e-8)


@pytest.mark.parametrize("placement", ["left", "vertex", "centre"])
def test_a_nodal_space_is_multilinear_with_the_norm_of_l2(placement):
    space, values = (
        Nodal.on((9, 6), placement=placement, periodic=False),
        random.normal(size=(9, 6)),
    )
    points = random.uniform(0.1, 0.8, (50, 2))
    expected = RegularGridInterpolator(space.grid((9, 6)).axes, values)(points)
    np.testing.assert_allclose(space.evaluate(values.ravel(), points), expected, atol=1e-13)
    np.testing.assert_array_equal(space.decode(values.ravel(), (9, 6)), values)
    assert np.linalg.norm(space.to_orthonormal(np.full(54, 3.0))) == pytest.approx(3)
