"""A build sheet in a notebook, and as the page of a hand-over."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from urllib.parse import quote

from ...config.handover import FolderContents
from ...config.outline import NumberedStep, Outline, Section, repeat_words
from ...config.prerequisites import field_types
from ...model.definition import Definition
from ...service.graph import Graph
from ..markup import Markup, tag
from ..page import write_page
from .diagram import diagram_svg
from .plots import ORANGE

_CELL = "text-align:left;vertical-align:top;white-space:pre-wrap;overflow-wrap:anywhere;max-width:none;"
_CSS = """
body { max-width: 60rem; margin: 1.5rem auto; padding: 0 1rem; font: 15px/1.45 system-ui, sans-serif; }
h1 { font-size: 1.6em; }
h2 { margin: 1.4em 0 .4em; font-size: 1.2em; }
a { color: inherit; white-space: nowrap; }
table { border-collapse: collapse; margin: .5em 0; }
td, th { padding: .15em 1.2em .15em 0; }
.ge-steps { width: 100%; }
.ge-steps th { padding-top: .6em; }
.ge-steps td:first-child { width: 22em; opacity: .75; }
.ge-diagram { overflow: auto; max-height: 24rem; margin: 1em 0; }
.ge-diagram svg { max-height: none !important; }
pre { padding: .6em; background: #8882; overflow-x: auto; }
"""


def sheet_html(outline: Outline) -> Markup:
    # The classes keep Jupyter from reading ${field} as mathematics.
    parts = [tag("p", tag("strong", outline.title)), _remarks(outline, "p"), _steps(outline)]
    return tag("div", parts, class_="tex2jax_ignore mathjax_ignore")


def write_sheet_page(outline: Outline, graph: Graph, path: Path, contents: FolderContents) -> None:
    files = [(tag("a", file, href=quote(file)), holds) for file, holds in contents.files.items()]
    body: list[object] = [
        _remarks(outline, "h2"),
        tag("div", Markup(diagram_svg(graph)), class_="ge-diagram"),
        tag("h2", "Steps in GeoEvent Manager"),
        tag(
            "p",
            "Each step has what to make, its name, and what to put in its boxes. A fingerprint is not typed.",
        ),
        _steps(outline),
        [tag("h2", "Test it"), tag("ol", [tag("li", each) for each in contents.testing])],
        contents.command and tag("pre", contents.command),
        [tag("h2", "The data in this folder"), _table(["File", "Holds"], files)] if files else None,
        tag("h2", "Definitions") if contents.definitions else None,
        [
            tag("details", tag("summary", tag("strong", name), f": {origin}"), _fields(definition), open="")
            for name, (origin, definition) in contents.definitions.items()
        ],
    ]
    write_page(path, outline.title, body, css=_CSS)


def _remarks(outline: Outline, heading: str) -> list[Markup]:
    return [
        tag(
            "div",
            tag(heading, tag("strong", title)),
            tag("ul", [tag("li", each) for each in sentences]),
            style=f"border-left:4px solid {ORANGE if sentences is outline.cannot else 'gray'};padding-left:.8em",
        )
        for title, sentences in outline.remarks()
    ]


def _steps(outline: Outline) -> list[Markup]:
    parts: list[Markup] = []
    rows: list[Markup] = []
    for section in outline.sections:
        rows += _section_rows(section)
        if section.varying:
            varying = _table(list(section.varying), zip(*section.varying.values(), strict=True))
            parts += [tag("table", rows, class_="ge-steps"), varying]
            rows = []
    return [*parts, tag("table", rows, class_="ge-steps"), *(tag("p", each) for each in outline.footnotes)]


def _section_rows(section: Section) -> list[Markup]:
    lead = [tag("tr", tag("th", tag("em", repeat_words(section)), colspan=2, style=_CELL))]
    return (lead if section.varying else []) + [row for block in section.blocks for row in _block_rows(block)]


def _block_rows(block: NumberedStep) -> list[Markup]:
    heading = _row("th", [block.heading, block.processor], "border-top:1px solid gray")
    return [heading, *(_row("td", line) for line in block.lines)]


def _fields(definition: Definition) -> Markup:
    return _table(["Field", "Type", "Tags"], field_types(definition))


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> Markup:
    return tag(
        "table", _row("th", headings, "border-bottom:1px solid gray"), [_row("td", row) for row in rows]
    )


def _row(cell: str, texts: Sequence[str], style: str = "") -> Markup:
    return tag("tr", [tag(cell, text, style=_CELL + style) for text in texts])
