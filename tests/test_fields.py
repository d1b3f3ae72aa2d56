"""Data with several fields, components and times goes through every part, as scalar data does."""

import json
import pickle
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray

import opbench
from heat import FLUX, HEATING, STATE, TIMES, Heat
from opbench import baselines
from opbench.access.describe import describe
from opbench.recipes import Mesh
from opbench.spaces import Field, Fourier, Nodal
from opbench.spaces.sine import Sine
from opbench.store import formats
from opbench_generators.problems import PROBLEMS
from support import assert_same_data, cli, relative_errors, rms

U_SIZE = len(TIMES) * STATE.modes


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    path = tmp_path_factory.mktemp("heat") / "heat.toml"
    path.write_text('problem = "heat"\nn = 300\nn_val = 20\nn_test = 30\n[noise]\nlevel = 0.05')
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(PROBLEMS, "heat", Heat)
        yield path


@pytest.fixture(scope="module")
def heat(recipe):
    return opbench.generate(recipe, out=recipe.with_suffix(".zarr"), progress=False)


def test_each_view_has_the_shapes_and_names_of_its_fields(heat):
    data = opbench.load(heat, n=4)
    assert data.channels == {"x": ["start", "heating"], "y": ["u", "flux_x", "flux_y"]}
    assert data.times.tolist() == list(TIMES)
    assert data.x.shape == (4, STATE.modes + HEATING.modes)
    assert data.y.shape == (4, U_SIZE + 2 * len(TIMES) * FLUX.modes)
    fields, points = data.on_grid(8, coords="linear"), data.at_points([[0.25, 0.5]])
    assert (fields.x.shape, fields.y.shape) == ((4, 4, 8, 8), (4, 3, 3, 8, 8))
    np.testing.assert_allclose(points.y[..., 0], fields.y[..., 2, 4], atol=1e-6)
    np.testing.assert_allclose(points.x[..., 0], fields.x[:, :2, 2, 4], atol=1e-6)
    fields = data.on_grid(16)
    np.testing.assert_allclose(fields.encode(fields.y), data.y, atol=1e-6)
    np.testing.assert_allclose(fields.decode(data.y), fields.y, atol=1e-6)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fields.field("u"))).y, fields.y[:, :1])
    with pytest.raises(opbench.InputError, match=r"metadata.y\[name\].space"):
        _ = data.y_space
    with pytest.raises(opbench.InputError, match="did you mean flux"):
        data.field("flx")


def test_the_values_solve_the_heat_equation_as_finite_differences_do(heat):
    fields, steps = opbench.load(heat, n=2, dtype="float64").on_grid(64), 400
    u, heating = fields.x[:, 0].copy(), fields.x[:, 1]
    for step in range(1, 2 * steps + 1):
        neighbours = sum(np.roll(u, shift, axis) for shift in (1, -1) for axis in (1, 2))
        u += (0.01 * 64**2 * (neighbours - 4 * u) + heating) / steps
        if step / steps in TIMES:
            flux = [0.01 * 32 * (np.roll(u, 1, axis) - np.roll(u, -1, axis)) for axis in (1, 2)]
            stored = fields.y[:, :, TIMES.index(step / steps)]
            assert relative_errors(stored[:, 0], u).max() < 1e-3
            assert relative_errors(stored[:, 1:], np.stack(flux, 1)).max() < 1e-2


def test_the_inputs_have_random_numbers_of_their_own(heat):
    unit = opbench.load(heat).x_unit
    assert 0.99 < np.abs(unit).max() <= 1
    assert np.abs(np.corrcoef(unit.T) - np.eye(unit.shape[1])).max() < 0.25


def test_truncation_keeps_the_first_modes_of_every_function(heat):
    data = opbench.load(heat, n=3)
    cut = data.truncate(20, 5)
    np.testing.assert_array_equal(cut.x, data.x[:, np.r_[:20, 26:43]])
    flux = data.field("flux").y.reshape(3, 6, -1)[..., :5]
    np.testing.assert_array_equal(cut.field("flux").y, flux.reshape(3, -1))
    assert cut.y.shape == (3, 9 * 5)
    assert cut.to_xarray()["y.flux"].shape == (3, 2, 3, 5)


@pytest.mark.parametrize("kind", [None, "subgaussian", "pointwise"])
def test_a_field_alone_has_the_noise_that_it_has_among_the_others(heat, kind):
    data = opbench.load(heat, noise_level=0.05, noise=kind).on_grid(16)
    flux = data.field("flux")
    np.testing.assert_allclose(flux.y, data.y[:, 1:], atol=1e-6)
    noise = flux.y - flux.y_clean
    stated = flux.metadata.noise_level(flux.noise) * flux.metadata.signal
    assert rms(noise) * np.sqrt(6) == pytest.approx(stated, rel=0.05)
    layers = (data.y - data.y_clean).reshape(300, 9, -1).swapaxes(0, 1).reshape(9, -1)
    assert np.abs(np.corrcoef(layers) - np.eye(9)).max() < 0.2


def test_the_noise_has_its_level_with_each_field_divided_by_its_norm(heat):
    data = opbench.load(heat, noisy=True)
    shares = []
    for name in ("u", "flux"):
        own = data.field(name)
        assert 1 / np.mean(1 / np.linalg.norm(own.y_clean, axis=1)) == pytest.approx(
            own.metadata.signal, rel=0.05
        )
        shares.append(np.linalg.norm(own.y - own.y_clean, axis=1) / own.metadata.signal)
    assert rms(np.hypot(*shares)) == pytest.approx(0.05 * data.metadata.signal, rel=0.02)


@pytest.mark.parametrize("grid", [None, 16])
def test_a_score_is_given_for_each_field_and_for_all_of_them(heat, grid):
    test = opbench.load(heat, "test")
    wrong = test.y * np.where(np.arange(test.y.shape[1]) < U_SIZE, 1.01, 1.2)
    score = opbench.score(test.on_grid(grid).decode(wrong) if grid else wrong, test)
    errors = {name: own.relative_l2 for name, own in score.fields.items()}
    assert errors == pytest.approx({"u": 0.01, "flux": 0.2}, rel=1e-4)
    u, flux = (
        np.linalg.norm(own.y, axis=1) / own.metadata.signal for own in map(test.field, errors)
    )
    assert score.mse == pytest.approx(np.mean((0.01 * u) ** 2 + (0.2 * flux) ** 2), rel=1e-4)
    assert score.relative_l2 == pytest.approx(
        np.mean(np.hypot(0.01 * u, 0.2 * flux) / np.hypot(u, flux)), rel=1e-4
    )
    assert opbench.score(wrong[:, U_SIZE:], test.field("flux")).mse == pytest.approx(
        score.fields["flux"].mse, rel=1e-4
    )
    assert "error of flux" in str(score)


def test_predictions_that_lack_an_axis_or_are_transposed_are_refused(heat):
    test = opbench.load(heat, "test").on_grid(16)
    with pytest.raises(opbench.InputError, match=r"\(3, 3, N, N\).*u, flux_x, flux_y"):
        opbench.score(test.y[:, :, -1], test)
    with pytest.raises(opbench.InputError, match="transposed"):
        opbench.score(test.y.mT, test)


def test_the_store_has_an_array_for_each_field_and_extends_verifies_and_streams(heat, recipe):
    assert opbench.info(heat)["format"] == 2
    train = xarray.open_zarr(heat, group="train")
    assert train["y_clean.flux"].dims == ("sample", "y_channel.flux", "y_time", "y_mode.flux")
    assert train.y_time.values.tolist() == list(TIMES)
    np.testing.assert_array_equal(train["x.heating"], opbench.load(heat).x[:, STATE.modes :])
    opbench.generate(recipe, n=7, progress=False)
    assert_same_data(opbench.generate(recipe, progress=False), heat)
    assert opbench.verify(heat, progress=False)
    assert next(opbench.stream(recipe, 2, grid=8, noisy=True))["y"].shape == (2, 3, 3, 8, 8)
    labelled = opbench.load(heat, n=2).on_grid(8).to_xarray()
    assert labelled.y.sel(y_channel="flux_y", y_time=2.0).dims == ("sample", "grid_x", "grid_y")


@pytest.mark.parametrize("grid", [None, 16])
def test_an_export_imports_to_the_same_fields(heat, grid):
    (file,) = opbench.export(heat, "heat.h5", grid=grid)
    with h5py.File(file) as opened:
        assert opened["val/y"].ndim == (5 if grid else 2)
    ours, back = (
        opbench.load(each, "val").on_grid(16)
        for each in (heat, opbench.import_fields(file, "back.zarr"))
    )
    assert back.channels == ours.channels
    np.testing.assert_allclose(back.y, ours.y, atol=1e-6)
    np.testing.assert_allclose(back.x, ours.x, atol=1e-6)
    model = baselines.get("ridge")(opbench.load("back.zarr"))
    assert opbench.score(model(back), back).relative_l2 < 1e-4
    with pytest.raises(opbench.InputError, match="one function a side"):
        opbench.export("darcy-channel", "one.h5", "pdebench", n=1)


@pytest.mark.parametrize(
    "name",
    ["ridge", "kernel-ridge", "polynomial-chaos", "framenet-relu", "deeponet", "unet", "fno"],
)
def test_a_baseline_learns_every_field_and_survives_saving(heat, name):
    train, val = opbench.load(heat), opbench.load(heat, "val")
    is_network = bool(baselines.BASELINES[name].needs)
    model = baselines.get(name)(train, **{"steps": 120} if is_network else {})
    model.save("model.npz")
    score = opbench.score(baselines.load("model.npz")(val), val)
    mean = opbench.score(baselines.get("mean")(train)(val), val)
    for field, own in score.fields.items():
        assert own.relative_l2 < (0.7 * mean.fields[field].relative_l2 if is_network else 1e-2)


def test_the_commands_describe_plot_and_rank_it(heat, capsys):
    out = cli(capsys, "info", heat)[1]
    assert "flux: 41 fourier modes in L2; components x, y; 3 times, 0.5 to 2" in out
    assert out.count("Label error") == 2
    rows = [axes.get_ylabel() for axes in opbench.plot(heat, "heat.png", samples=1).axes]
    assert {"heating, sample 0", "flux_y, sample 0", "u, sample 0"} <= set(rows)

    def affine(train):
        return baselines.get("ridge")(train)

    for options in ({}, {"train_grid": 16}):
        board = opbench.leaderboard(
            heat, affine, baselines="mean", sizes=100, progress=False, **options
        )
        mine, mean = (result.score for result in board.results)
        assert mine.fields["flux"].relative_l2 < 1e-3 < 0.5 < mean.fields["flux"].relative_l2
        assert (board.folder / "examples.png").exists()


def test_metadata_comes_back_unchanged_from_the_earliest_format_that_can_say_it(heat):
    darcy = describe("darcy")
    (field,) = darcy.y.fields
    named = darcy.but(y=darcy.y.of(field.but(name="pressure")))
    for metadata, number in [
        (darcy, 1),
        (describe("obstacle"), 1),
        (named, 2),
        (describe(heat), 2),
    ]:
        attribute, details = json.loads(json.dumps(formats.write(metadata)))
        assert (attribute["format"], formats.read(attribute, details)) == (number, metadata)


def test_a_new_key_changes_a_data_hash_only_where_it_is_used():
    def with_key(kind, **keys):
        return type(
            kind.__name__, (kind,), {"__annotations__": {"grading": float}, "grading": 1.0}
        )(**keys)

    resolved = describe("darcy").origin.resolved
    plain, graded = (
        formats.data_hash(resolved.but(mesh=with_key(Mesh, degree=6, cells=7, grading=grading)))
        for grading in (1, 2)
    )
    assert plain == describe("darcy").data_hash != graded


def variant(outputs, mapping=lambda rows: rows[:, : STATE.modes]):
    """A test set of the heat map's inputs, with other outputs."""
    overrides = {"outputs": lambda self, dim: outputs, "mapping": lambda self, x: mapping}
    Path("variant.toml").write_text('problem = "variant"\nn = 2000\nn_val = 0\nn_test = 5')
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(PROBLEMS, "variant", type("Variant", (Heat,), overrides))
        return opbench.generate("variant.toml", progress=False)


@pytest.mark.parametrize(
    ("outputs", "cause"),
    [
        ([Field(name="u", space=STATE, offset="5")], "no offset or link"),
        ([Field(name="u", space=STATE, nodal=Nodal.on((4, 4)))], "no nodal values"),
        ([Field(name="u", space=Fourier(dim=1, modes=26))], "one domain"),
        ([Field(name="u", space=STATE), Field(name="v", space=Sine(dim=2, modes=3))], "one domain"),
        ([Field(name="u", space=STATE), Field(name="v", space=STATE, times=TIMES)], "same times"),
    ],
)
def test_fields_that_cannot_be_honoured_are_refused_before_anything_is_written(outputs, cause):
    with pytest.raises(opbench.InputError, match=cause):
        variant(outputs)
    assert not Path("variant.zarr").exists()


def test_an_output_at_one_time_is_scored_in_the_shape_of_its_view():
    test = opbench.load(variant([Field(name="u", space=STATE, times=(1,))]), "test").on_grid(16)
    assert test.y.shape == test.decode(test.as_coefficients().y).shape == (5, 1, 1, 16, 16)
    assert opbench.score(1.1 * test.y, test).relative_l2 == pytest.approx(0.1, rel=1e-4)


def test_a_truncated_view_scores_its_own_shape(heat):
    test = opbench.load(heat, "test")
    cut = test.truncate(y_modes=9)
    whole = np.where(
        test.metadata.y.tiled(lambda field: np.arange(field.space.modes)) < 9, test.y, 0
    )
    assert opbench.score(cut.y, cut).mse == opbench.score(whole, test).mse > 1e-3


def test_pointwise_noise_has_its_level_in_l2_beside_a_field_of_another_norm():
    outputs = [
        Field(name="u", space=Fourier(dim=2, modes=26, sobolev=1)),
        Field(name="v", space=HEATING),
    ]
    data = opbench.load(variant(outputs, lambda rows: rows), noise="pointwise", noise_level=0.1)
    u = data.on_grid(16).field("u")
    norms = np.sqrt(np.mean(u.y_clean**2, (1, 2, 3)))
    assert rms(u.y - u.y_clean) * np.mean(1 / norms) == pytest.approx(
        u.metadata.noise_level(u.noise), rel=0.05
    )
