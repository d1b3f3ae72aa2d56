"""Labels against exact solutions and other solvers, on the recipes' inputs and on foreign ones."""

import sys

import numpy as np
import pytest
from scipy.integrate import simpson, solve_ivp

import opbench
from support import PROJECT, SMALL, in_time, relative_errors, rms

POINTS = np.arange(512) / 512


def cole_hopf(u, viscosity, time):
    """As an integral over the line, which loses no digits. For values of mean zero at k/N."""
    k, fine = 2j * np.pi * np.arange(u.shape[1] // 2 + 1), 2048
    potential = np.fft.irfft(np.fft.rfft(u) / np.where(k, k, np.inf), fine) * fine / u.shape[1]
    offsets = np.arange(-fine, fine + 1)
    places = (fine // u.shape[1] * np.arange(u.shape[1])[:, None] - offsets) % fine
    solutions = []
    for own in potential:
        exponents = -(own[places] + (offsets / fine) ** 2 / (2 * time)) / (2 * viscosity)
        weights = np.exp(exponents - exponents.max(1, keepdims=True))
        solutions.append(weights @ (offsets / fine / time) / weights.sum(1))
    return np.array(solutions)


def test_burgers_labels_have_their_stated_error_against_cole_hopf():
    data = opbench.load("burgers", n=128).on_grid(256)
    exact = cole_hopf(data.x[:, 0].astype(float), 0.1 / (2 * np.pi), 1 / (2 * np.pi))
    errors, metadata = relative_errors(data.y[:, 0, 0], exact), data.metadata
    assert 0.5 < rms(errors) / np.hypot(metadata.label_error, metadata.truncation_error) < 2
    assert rms(errors) < 5e-6
    assert errors.max() < 3 * 5e-6


def test_a_faster_or_rougher_input_than_any_probe_is_still_right():
    waves = [
        4 * np.sin(2 * np.pi * POINTS),
        np.sin(16 * np.pi * POINTS),
        1e-4 * np.cos(2 * np.pi * POINTS),
    ]
    waves.append(2 * np.sin(2 * np.pi * POINTS) + np.cos(140 * np.pi * POINTS))
    u, op = np.array(waves)[:, None], opbench.operator("burgers").on_grid(512)
    errors = relative_errors(op(u)[:, 0, 0], cole_hopf(u[:, 0], 0.1 / (2 * np.pi), 1 / (2 * np.pi)))
    assert errors.max() < op.tolerance
    assert op.error(u)[0] == pytest.approx(errors[0], rel=0.5)


@pytest.mark.parametrize(("recipe", "deviation"), [("burgers", 0.59), ("navier-stokes", 0.262)])
def test_the_inputs_are_as_large_as_the_fno_files(recipe, deviation):
    assert np.linalg.norm(opbench.load(recipe, n=1).metadata.x_scale) == pytest.approx(
        deviation, 1e-2
    )


def test_the_taylor_green_vortex_decays_at_its_exact_rate():
    keys = {"problem.forcing": 0, "problem.horizon": 4, "problem.frames": 4, "input.modes": 50}
    op = opbench.operator("navier-stokes", set=keys).on_grid(32)
    x, y = np.meshgrid(*[2 * np.pi * np.arange(32) / 32] * 2, indexing="ij")
    w = 20 * np.sin(x) * np.sin(y)
    exact = np.multiply.outer(np.exp(-8 * np.pi**2 * 1e-3 * np.arange(1, 5)), w)
    assert relative_errors(op(w[None, None])[0, 0], exact).max() < 1e-6


def test_energy_and_enstrophy_change_by_what_is_put_in_and_dissipated():
    keys = {"problem.horizon": 8, "problem.frames": 65, "input.modes": 100}
    data = opbench.load("navier-stokes", n=2, set=keys)
    space, w = data.y_space, data.y.reshape(2, 65, -1).astype(float)
    x, y = data.on_grid(32).coordinates
    forcing = space.encode(0.1 * (np.sin(2 * np.pi * (x + y)) + np.cos(2 * np.pi * (x + y))))
    for weights in (1, 1 / np.maximum(1, space.eigenvalues)):
        amount = (weights * w**2).sum(2) / 2
        rate = (weights * w * (forcing - 1e-3 * space.eigenvalues * w)).sum(2)
        assert amount[:, -1] - amount[:, 0] == pytest.approx(simpson(rate, x=data.times), rel=1e-4)


@pytest.mark.parametrize(
    ("recipe", "keys", "points", "steps"),
    [
        ("burgers", {}, 256, 200),
        ("navier-stokes", {}, 96, 20),
        (
            "navier-stokes-fno",
            {"problem.horizon": 3, "problem.frames": 3, "input.modes": 3078},
            192,
            30,
        ),
    ],
)
def test_every_frame_agrees_with_exponax(recipe, keys, points, steps, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, str(PROJECT / "benchmarks/peers")])
    import evolution_exponax

    data = opbench.load(recipe, n=2, set=keys)
    resolved = data.metadata.origin.resolved
    theirs, _ = evolution_exponax.solve(resolved, data.x, points, steps, 2)
    stride = 3 if resolved.y.own_grid else 1
    ours = data.on_grid(points // stride).y[:, 0]
    theirs = theirs[:, :, *[slice(None, None, stride)] * resolved.dim]
    for frame in range(len(data.times)):
        assert relative_errors(ours[:, frame], theirs[:, frame]).max() < 2 * resolved.tolerance


def by_numpy(u, symbol, nonlinear, times, steps):
    """The classical Runge-Kutta method with an integrating factor, in double precision."""
    axes, step, frames = range(-symbol.ndim, 0), times[0] / steps, []
    half, v = np.exp(step / 2 * symbol), np.fft.fftn(u.astype(float), axes=axes)

    def rate(v):
        return nonlinear(np.fft.ifftn(v, axes=axes).real)

    for _ in times:
        for _ in range(steps):
            a = rate(v)
            b = rate(half * (v + step / 2 * a))
            c = rate(half * v + step / 2 * b)
            d = rate(half**2 * v + step * half * c)
            v = half**2 * v + step / 6 * (half**2 * a + 2 * half * (b + c) + d)
        frames.append(np.fft.ifftn(v, axes=axes).real)
    return np.stack(frames, 1)


def test_chaotic_labels_follow_their_stored_inputs_to_the_last_frame():
    stored = opbench.load("kuramoto-sivashinsky", n=2)
    data, start = stored.on_grid(192), stored.x_space.decode(stored.x, 192)  # in double precision
    k = 2 * np.pi * np.fft.fftfreq(192, 1 / 192) / 64
    exact = by_numpy(start, k**2 - k**4, lambda u: -0.5j * k * np.fft.fft(u**2), data.times, 1200)
    assert relative_errors(data.y[:, 0, -1], exact[:, -1]).max() < 2e-4
    # The start is on the attractor, where the size no longer changes.
    assert data.x.std() == pytest.approx(data.y.std(), rel=0.1)
    assert data.metadata.x_scale is None


def test_a_cubic_term_is_right_on_drawn_inputs_and_where_its_harmonics_skip_waves():
    k = 2 * np.pi * np.fft.fftfreq(128, 1 / 128)
    data = opbench.load("allen-cahn", n=1).on_grid(128)
    sparse = 0.5 * np.sin(12 * np.pi * data.coordinates[0])[None, None]
    x, symbol = np.vstack([data.x, sparse]), 1 - 0.02**2 * np.add.outer(k**2, k**2)
    exact = by_numpy(x[:, 0], symbol, lambda u: -np.fft.fft2(u**3), data.times[:3], 60)
    ours = np.vstack([data.y, opbench.operator(data)(sparse)])[:, 0, :3]
    assert relative_errors(ours, exact).max() < 1.5e-4


def test_a_soliton_keeps_its_shape_and_its_speed():
    recipe = in_time(
        "KortewegDeVries",
        "horizon = 0.5\nframes = 2",
        "[input]\nmodes = 3\n[measure]\nradius = 0.1",
    )

    def soliton(time):
        return 3 * 0.5 / np.cosh(np.sqrt(0.5 / 1e-4) / 2 * ((POINTS - 0.5 * time) % 1 - 0.5)) ** 2

    ours = opbench.operator(recipe).on_grid(512)(soliton(0)[None, None])[0, 0]
    assert relative_errors(ours, np.array([soliton(0.25), soliton(0.5)])).max() < 1e-4


def test_two_fields_swing_as_a_string_does_through_their_zeros():
    recipe = in_time("StandingWaves", "frames = 8", "[inputs]\nv = 0\n[input]\nmodes = 7")
    data = opbench.load(opbench.generate(recipe, n=3, **SMALL))
    assert data.channels == {"x": ["u"], "y": ["u", "v"]}
    speeds = np.sqrt(data.x_space.eigenvalues)
    phases = np.outer(data.times, speeds)
    for name, swing in {"u": np.cos(phases), "v": -speeds * np.sin(phases)}.items():
        ours = data.field(name).y.reshape(3, 8, 7)
        assert relative_errors(ours, data.x[:, None] * swing).max() < 1e-4


def test_every_function_and_the_time_act_as_in_numpy():
    recipe = in_time(
        "Pointwise", "frames = 2", '[input]\nmodes = 3\nlink = "exp"\n[measure]\nradius = 0.3'
    )
    data = opbench.load(recipe, n=2).on_grid(16)

    def rate(t, u):
        smooth = np.tanh(u) / (2 + np.cos(u)) - np.log(1 + u**2) + np.sqrt(np.exp(u) + 1)
        return smooth - 2 ** (u / 2) + t * (u + 9) * u / 9

    exact = solve_ivp(rate, (0, 1), data.x.ravel(), t_eval=data.times, rtol=1e-10, atol=1e-10).y
    assert relative_errors(data.y[:, 0], exact.reshape(2, 16, 2).mT).max() < 2e-4


def test_a_pulse_and_a_fast_oscillation_in_time_are_followed():
    recipe = in_time("Shaken", "frames = 2", '[inputs]\ng = "sin(2 * pi * x)"')
    data = opbench.load(recipe, n=2).on_grid(64)
    shaken = np.outer(np.sin(1000 * data.times), np.sin(2 * np.pi * data.coordinates[0]))
    errors = relative_errors(data.y[:, 0], data.x + np.sqrt(np.pi) + shaken)
    assert errors.max() < data.metadata.origin.errors["u"].worst_label < 3e-4


def test_a_wave_keeps_its_phase_over_many_turns():
    data = opbench.load(in_time("Advection", "frames = 1\nhorizon = 100_000.25"), n=2).on_grid(64)
    assert relative_errors(data.y[:, 0], np.roll(data.x, 16, -1)).max() < 1e-6


def test_a_tiny_field_that_another_one_feeds_is_right_by_its_own_size():
    recipe = in_time("Tracer", "frames = 1\nhorizon = 3", "[inputs]\nv = 0\n[input]\nmodes = 9")
    data = opbench.load(recipe, n=2).on_grid(32)
    exact = 3e-9 * np.square(data.x[:, 0]).mean(1, keepdims=True).repeat(32, 1)
    assert relative_errors(data.y[:, 1, 0], exact).max() < 1e-4


def test_two_fields_that_disperse_each_other_keep_a_soliton():
    recipe = in_time("Schroedinger", "frames = 1\nhorizon = 0.2", "[input]\nmodes = 3")
    soliton = np.sqrt(2) * 4 / np.cosh(40 * (POINTS - 0.5))
    ours = opbench.operator(recipe).on_grid(512)(np.array([[soliton, 0 * soliton]]))[:, :, 0]
    exact = np.outer([np.cos(16 * 0.2), np.sin(16 * 0.2)], soliton)
    assert relative_errors(ours, exact[None]).max() < 1e-4


@pytest.mark.parametrize("recipe", ["burgers", "allen-cahn"])
def test_a_shifted_input_gives_the_shifted_frames(recipe):
    data = opbench.load(recipe, n=1).on_grid(64)
    assert data.symmetries.any_shift
    moved = opbench.operator(data)(np.roll(data.x, 5, -1))
    tolerance = data.metadata.origin.resolved.tolerance
    assert relative_errors(moved, np.roll(data.y, 5, -1)).max() < 2 * tolerance
    assert not opbench.load("navier-stokes", n=1).symmetries.maps
