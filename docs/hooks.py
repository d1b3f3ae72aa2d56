"""What MkDocs takes from outside docs/: the README, the commands' help, and the examples."""

import argparse
import html
import re
from pathlib import Path

from latex2mathml.converter import convert
from mkdocs.structure.files import File

from opbench.cli.parser import make_parser

PROJECT = Path(__file__).parent.parent
# Files of the project's root, with their pages.
PAGES = {
    "README.md": "index.md",
    "CONTRIBUTING.md": "contributing.md",
    "CHANGELOG.md": "changelog.md",
}


def on_files(files, config):
    for name, page in PAGES.items():
        text = (PROJECT / name).read_text().replace("](docs/", "](")
        text = re.sub(r"\[([^]]+)\]\(CITATION.cff\)", r"`\1`", text)
        files.append(File.generated(config, page, content=text))
    return files


def on_page_markdown(markdown, **_):
    for name, page in PAGES.items():
        markdown = re.sub(rf"\]\((?:((?:\.\./)*)\.\./)?{name}", rf"](\1{page}", markdown)
    markdown = re.sub(r"\]\(\.\./((?:\.\./)?)examples[^)]*\)", r"](\1examples.md)", markdown)
    markdown = markdown.replace("<!-- examples -->", "\n".join(_examples()))
    return markdown.replace("<!-- commands -->", "\n".join(_help(make_parser())))


def on_page_content(content, **_):
    """Browsers set MathML by themselves, so the manual needs no script from elsewhere."""

    def as_mathml(match):
        return convert(html.unescape(match[2]), display="block" if match[1] == "div" else "inline")

    formula = r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>'
    return re.sub(formula, as_mathml, content, flags=re.DOTALL)


def _help(parser):
    groups = [a for a in parser._actions if isinstance(a, argparse._SubParsersAction)]
    yield f"## {parser.prog}\n\n```text\n{parser.format_help()}```\n"
    for command in (command for group in groups for command in group.choices.values()):
        yield from _help(command)


def _examples():
    for path in sorted((PROJECT / "examples").rglob("*.*")):
        if path.suffix in (".py", ".toml"):
            name = path.relative_to(PROJECT / "examples")
            yield f"## {name}\n\n```{path.suffix[1:]}\n{path.read_text()}```\n"
