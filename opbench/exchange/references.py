"""The works that a paragraph of methods may cite, and the files that it is written to."""

from collections.abc import Iterable, Sequence

import opbench
from opbench.base.prose import Prose

FILES = ["methods.txt", "methods.tex", "references.bib"]
YEAR = 2027  # of this version
# By key: the kind of the BibTeX entry, and its fields.
WORKS = {
    "opbench": (
        "misc",
        {
            "title": "{opbench}: datasets for operator learning with a stated sampling law, label "
            "error and noise",
            "author": "{The opbench developers}",
            "note": f"Version {opbench.__version__}",
            "year": str(YEAR),
        },
    ),
    "reinhardt2024statistical": (
        "article",
        {
            "title": "Statistical Learning Theory for Neural Operators",
            "author": "Reinhardt, Niklas and Wang, Sven and Zech, Jakob",
            "journal": "arXiv:2412.17582",
            "year": "2024",
        },
    ),
    "schwab2023deep": (
        "article",
        {
            "title": "Deep Operator Network Approximation Rates for {L}ipschitz Operators",
            "author": "Schwab, Christoph and Stein, Andreas and Zech, Jakob",
            "journal": "arXiv:2307.09835",
            "year": "2023",
        },
    ),
    "li2021fourier": (
        "inproceedings",
        {
            "title": "{F}ourier Neural Operator for Parametric Partial Differential Equations",
            "author": "Li, Zongyi and Kovachki, Nikola and Azizzadenesheli, Kamyar and Liu, "
            "Burigede and Bhattacharya, Kaushik and Stuart, Andrew and Anandkumar, Anima",
            "booktitle": "International Conference on Learning Representations",
            "year": "2021",
        },
    ),
    "ronneberger2015unet": (
        "article",
        {
            "title": "{U-Net}: Convolutional Networks for Biomedical Image Segmentation",
            "author": "Ronneberger, Olaf and Fischer, Philipp and Brox, Thomas",
            "journal": "arXiv:1505.04597",
            "year": "2015",
        },
    ),
    "bhattacharya2021model": (
        "article",
        {
            "title": "Model Reduction and Neural Networks for Parametric {PDEs}",
            "author": "Bhattacharya, Kaushik and Hosseini, Bamdad and Kovachki, Nikola B. and "
            "Stuart, Andrew M.",
            "journal": "The SMAI Journal of Computational Mathematics",
            "volume": "7",
            "pages": "121--157",
            "year": "2021",
        },
    ),
    "lu2021learning": (
        "article",
        {
            "title": "Learning Nonlinear Operators via {DeepONet} Based on the Universal "
            "Approximation Theorem of Operators",
            "author": "Lu, Lu and Jin, Pengzhan and Pang, Guofei and Zhang, Zhongqiang and "
            "Karniadakis, George Em",
            "journal": "Nature Machine Intelligence",
            "volume": "3",
            "number": "3",
            "pages": "218--229",
            "year": "2021",
        },
    ),
    "wu2024transolver": (
        "inproceedings",
        {
            "title": "Transolver: A Fast Transformer Solver for {PDEs} on General Geometries",
            "author": "Wu, Haixu and Luo, Huakun and Wang, Haowen and Wang, Jianmin and Long, "
            "Mingsheng",
            "booktitle": "International Conference on Machine Learning",
            "year": "2024",
        },
    ),
    "vyas2024soap": (
        "article",
        {
            "title": "{SOAP}: Improving and Stabilizing {S}hampoo using {A}dam",
            "author": "Vyas, Nikhil and Morwani, Depen and Zhao, Rosie and others",
            "journal": "arXiv:2409.11321",
            "year": "2024",
        },
    ),
}


def _entry(key: str) -> str:
    kind, fields = WORKS[key]
    lines = ",\n".join(f"  {name} = {{{text}}}" for name, text in fields.items())
    return f"@{kind}{{{key},\n{lines}\n}}\n"


def bibtex(keys: Iterable[str]) -> str:
    return "\n".join(map(_entry, dict.fromkeys(keys)))


def files(paragraphs: Sequence[Prose]) -> dict[str, str]:
    """The text of each of FILES."""
    text = "\n\n".join(paragraph.text for paragraph in paragraphs)
    # Hashes and names cannot be hyphenated, and would run into the margin.
    latex = "\n\n".join(rf"\begin{{sloppypar}}{own.latex}\end{{sloppypar}}" for own in paragraphs)
    cited = bibtex(key for paragraph in paragraphs for key in paragraph.cited)
    return dict(zip(FILES, [f"{text}\n", f"{latex}\n", cited], strict=True))
