"""A paragraph that says how a dataset was made, for a paper, and the works that it cites."""

import opbench
from opbench.base.tables import printable
from opbench.loader.obstacle import obstacles
from opbench.recipes import Resolved
from opbench.sampling.measures import Measure
from opbench.store import SPLITS, Metadata

SPLIT_NAMES = {"train": "training", "val": "validation", "test": "test"}
LAWS = {
    "uniform": "independent and uniform",
    "normal": "independent and normal",
    "ball": "on a ball",
}
SOFTWARE = """@misc{{opbench,
  title = {{opbench: datasets for operator learning with a stated sampling law, label error
    and noise}},
  author = {{{{The opbench developers}}}},
  note = {{Version {version}}}
}}
"""
STATISTICS = """@article{reinhardt2024statistical,
  title = {Statistical Learning Theory for Neural Operators},
  author = {Reinhardt, Niklas and Wang, Sven and Zech, Jakob},
  journal = {arXiv:2412.17582},
  year = {2024}
}
"""
OBSTACLES = """@article{schwab2023deep,
  title = {Deep Operator Network Approximation Rates for {L}ipschitz Operators},
  author = {Schwab, Christoph and Stein, Andreas and Zech, Jakob},
  journal = {arXiv:2307.09835},
  year = {2023}
}
"""


def bibtex(metadata: Metadata) -> str:
    entries = [SOFTWARE.format(version=opbench.__version__)]
    if metadata.noise.sigma:
        entries.append(STATISTICS)
    if obstacles(metadata):
        entries.append(OBSTACLES)
    return "\n".join(entries)


def _law(measure: Measure) -> str:
    if measure.tau:
        return (
            f"{LAWS[measure.law]}, with sizes {measure.radius:.5g} (-laplace + {measure.tau**2:g})^"
            f"{-measure.smoothness / 2:g}"
        )
    sizes = f"smoothness {measure.smoothness:g} and radius {measure.radius:.5g}"
    return f"{LAWS[measure.law]}, with {sizes}"


def _method(resolved: Resolved) -> str:
    if resolved.scheme:
        return (
            "by a Fourier-Galerkin method and an exponential integrator of order four, with steps "
            "and grids that adapt to each sample"
        )
    if resolved.mesh:
        return f"by finite elements ({resolved.describe_mesh(resolved.mesh)})"
    return "in closed form"


def _drawing(resolved: Resolved) -> list[str]:
    sentences = [
        f'The input "{each.field.name}" has {each.field.space.modes:,} random coefficients, which '
        f"are {_law(each.measure)}."
        for each in resolved.inputs
    ]
    if warm_up := resolved.problem.get("warm_up"):
        sentences.append(f"Each drawn state was run for a time of {warm_up:g}, to give the input.")
    return sentences


def paragraph(metadata: Metadata) -> str:
    origin, sizes = metadata.origin, metadata.sizes
    counts = ", ".join(f"{sizes[split]:,} {SPLIT_NAMES[split]}" for split in SPLITS if sizes[split])
    version = metadata.versions.get("opbench", opbench.__version__)
    verb = "made" if origin.problem else "imported"
    sentences = [
        f'The dataset "{metadata.name}" ({counts} samples; data hash {metadata.data_hash}) was '
        f"{verb} with opbench {version} [opbench]."
    ]
    if not origin.problem:
        return printable(f"{sentences[0]} The error of its labels is not known.")
    resolved = origin.solved_by("").resolved
    if origin.can_be_drawn_again:
        sentences += _drawing(resolved)
        method = _method(resolved)
    else:
        sentences.append("Its inputs were given in a file.")
        method = "with refinement for each sample"
    cited = " [schwab2023deep]" if obstacles(metadata) else ""
    outputs = "; ".join(f"{field.name}: {field.describe()}" for field in metadata.y.fields)
    sentences += [
        f'The problem "{origin.problem.partition("@")[0]}"{cited} was solved {method}.',
        f"The stored outputs ({outputs}) have an estimated relative error of "
        f"{metadata.label_error:.1e}, and leave out {metadata.truncation_error:.1e} of the "
        "solution.",
    ]
    if metadata.noise.sigma:
        sentences.append(
            f"Noisy training labels follow [reinhardt2024statistical]; the noise is "
            f"{metadata.describe_noise(metadata.noise)}. Test labels are clean."
        )
    return printable(" ".join(sentences))
