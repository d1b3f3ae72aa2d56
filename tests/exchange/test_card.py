"""The files for publishing a dataset, checked by the libraries that read them."""

import hashlib
import json
import re
import shutil
from pathlib import Path

import mlcroissant
import numpy as np
import pytest
import yaml

import opbench
from opbench.access.describe import describe
from opbench.base.prose import joined
from opbench.exchange import laws, methods
from opbench.recipes import built_in, read_recipe
from opbench_generators.resolution.evolution_defaults import with_defaults
from support import PROJECT, cli

FLAGS = "--licence", "CC-BY-4.0", "--creator", "A group", "--url", "https://example.org/data"


def validated(folder):
    dataset = mlcroissant.Dataset(Path(folder, "croissant.json"))
    assert not dataset.metadata.ctx.issues.errors
    return dataset


@pytest.mark.parametrize("name", ["obstacle", "elasticity", "kuramoto-sivashinsky", "regression"])
def test_a_recipes_card_is_valid_and_cites_what_it_lists(name, capsys):
    assert cli(capsys, "card", name, *FLAGS)[0] == 0
    folder, info = Path(f"{name}-card"), opbench.info(name)
    dataset = validated(folder)
    assert not dataset.metadata.ctx.issues.warnings
    sizes = [record["splits/samples"] for record in dataset.records("splits")]
    assert sizes == [n for n in info["sizes"].values() if n]
    paragraph = (folder / "methods.txt").read_text()
    assert info["data_hash"] in paragraph
    assert f"{info['label_error']:.1e}" in paragraph
    keys = re.findall(r"@\w+\{(\w+),", (folder / "references.bib").read_text())
    assert set(re.findall(r"\[(\w+)\]", paragraph)) == set(keys)


def test_a_stores_card_has_its_files_digest_and_replaces_nothing(darcy, capsys):
    archive = Path(shutil.make_archive("shared.zarr", "zip", darcy.parent, darcy.name))
    for store, file in {archive: archive, darcy: darcy / "zarr.json"}.items():
        folder = opbench.card(store)[0].parent
        digest = validated(folder).metadata.distribution[0].sha256
        assert digest == hashlib.sha256(file.read_bytes()).hexdigest()
    assert "pass --overwrite" in cli(capsys, "card", darcy)[2]


def test_an_imports_card_claims_nothing_of_its_origin_and_keeps_its_name_as_text():
    fields = np.random.default_rng(0).normal(size=(2, 5, 8, 8))
    np.savez("train.npz", x=fields[0], y=fields[1])
    store = opbench.import_fields(["train.npz"], out='a: "b" <i>.zarr', placement="left")
    readme, metadata, *_ = opbench.card(store, "card")
    validated("card")
    _, header, body = readme.read_text().split("---\n", 2)
    assert yaml.safe_load(header)["pretty_name"] == 'a: "b" <i>'
    assert all(line.startswith("    ") for line in body.splitlines() if "<i>" in line)
    assert not {"rai:hasSyntheticData", "license"} & json.loads(metadata.read_text()).keys()


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        (
            "darcy-fno",
            "-div(a ∇ u) = f, with f = 1; unit square; the solution is zero; 3 where g is negative "
            "and 12 elsewhere; cosine modes; covariance (-Δ + 9)^-2; 85 x 85; five-point",
        ),
        (
            "burgers",
            "u_t + u u_x; = 0.0159155; periodic; covariance 625 (-Δ + 25)^-2; t = 0.159155",
        ),
        ("navier-stokes", "0.1 * (sin(2 * pi * (x + y)); = 0.001; 50 equally spaced frames"),
    ],
)
def test_the_methods_give_the_physics_and_the_paper_of_the_benchmark(name, facts):
    opbench.card(name, "card")
    text = Path("card/methods.txt").read_text()
    assert [fact for fact in facts.split("; ") if fact not in text] == []
    assert r"\cite{li2021fourier}" in Path("card/methods.tex").read_text()
    entries = Path("card/references.bib").read_text()
    assert entries.count("@") == entries.count("year = ") == 3


def test_every_recipes_methods_state_its_equation_in_latex():
    for name in built_in():
        latex = methods.paragraph(describe(name)).latex
        assert "not built into" not in latex
        assert latex.isascii()
        assert not re.search(r"(?<!\\)[%^_]", re.sub(r"\$.*?\$", "", latex))


def test_a_random_coefficient_of_an_equation_in_time_is_not_called_its_initial_state():
    resolved = with_defaults(read_recipe(PROJECT / "examples/time/waves.toml"))
    text = joined(laws.sentences(resolved)).text
    assert "The initial state u is" in text
    assert "The input c is" in text


def test_a_name_stays_text_in_the_latex_of_the_methods():
    latex = methods.paragraph(describe("darcy").but(name=r"$\bad_{x} 100%")).latex
    assert r"\texttt{\$\textbackslash{}bad\_\{x\} 100\%}" in latex
