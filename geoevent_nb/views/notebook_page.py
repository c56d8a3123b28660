"""A notebook that has been run, as the body of a saved page. It holds what the cells show, and nothing else."""

from __future__ import annotations

import base64
import copy
import mimetypes
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

import nbformat
from bs4 import BeautifulSoup
from nbconvert import HTMLExporter
from nbformat import NotebookNode
from pygments.formatters import HtmlFormatter

from . import assets
from .markup import Markup, tag
from .page import PAGE_PART, STILL_TEXT

_WIDGET = "application/vnd.jupyter.widget-view+json"
# What a page can show with no script of the notebook's own, the best first.
_SHOWN = ("text/html", "image/svg+xml", "image/png", "image/jpeg", "text/markdown", "text/plain")
_NOT_SHOWN = {"remove-cell", "notebook-only"}
_NO_CODE, _NO_OUTPUT = {"remove-input", "hide-input"}, {"remove-output", "hide-output"}


class NotebookPage(NamedTuple):
    title: str
    body: Markup


def notebook_styles() -> str:
    colours = [
        HtmlFormatter(style=style).get_token_style_defs(scope)
        for style, scope in [
            ("default", "body:not(.ge-dark) .highlight"),
            ("github-dark", ".ge-dark .highlight"),
        ]
    ]
    return "\n".join([assets.styles("notebook.css"), *colours[0], *colours[1]])


def notebook_page(notebook: NotebookNode, path: Path, pages: Mapping[str, str]) -> NotebookPage:
    """`path` is the notebook's, for its pictures. A link to a notebook leads to its page, which `pages` may name."""
    cells = [_shown(cell) for cell in notebook.cells if _NOT_SHOWN.isdisjoint(cell.metadata.get("tags", ()))]
    language = {"language_info": notebook.metadata.get("language_info", {"name": "python"})}
    exporter = HTMLExporter(
        template_name="basic",
        exclude_anchor_links=True,
        exclude_input_prompt=True,
        exclude_output_prompt=True,
    )
    written, _ = exporter.from_notebook_node(nbformat.v4.new_notebook(cells=cells, metadata=language))
    soup = BeautifulSoup(written, "html.parser")
    for link in soup.select("a[href]"):
        link["href"] = _to_a_page(str(link["href"]), pages)
    for picture in soup.select(
        "img[src]"
    ):  # nbconvert's own embedding closes a <details> after its first block.
        picture["src"] = _embedded(str(picture["src"]), path.parent)
    heading = soup.select_one(".text_cell_render h1")
    title = heading.extract().get_text().strip() if heading else path.stem
    return NotebookPage(title, tag("main", Markup(soup), class_="ge-notebook"))


def _shown(cell: NotebookNode) -> NotebookNode:
    """A cell with only its visible parts. What is folded away in the notebook is left out of the page."""
    cell, given = copy.copy(cell), cell.metadata
    tags, folded = set(given.get("tags", ())), given.get("jupyter", {})
    outputs = cell.get("outputs", [])
    hides_code = any(each.get("data", {}).get(PAGE_PART, {}).get("hidesCode") for each in outputs)
    cell.metadata = NotebookNode({key: given[key] for key in ("raw_mimetype", "format") if key in given})
    if hides_code or folded.get("source_hidden") or tags & _NO_CODE:
        cell.source, cell.metadata["transient"] = "", {"remove_source": True}
    if cell.cell_type == "code":
        is_folded = folded.get("outputs_hidden") or given.get("collapsed") or tags & _NO_OUTPUT
        cell.outputs = [] if is_folded else [shown for each in outputs for shown in _outputs(each, outputs)]
    return cell


def _outputs(output: NotebookNode, of_its_cell: list[NotebookNode]) -> Iterator[NotebookNode]:
    data = output.get("data")
    if data is None:
        yield output
    elif PAGE_PART in data:
        yield _display({"text/html": data[PAGE_PART]["html"]})
    elif data.get("text/plain") == STILL_TEXT:
        yield _note("This needs Python behind it, so here it is a picture of a saved run.")
        yield _display({"image/png": data["image/png"]}, output.metadata)
    elif kind := _best_kind(data):
        yield _display({kind: data[kind]}, output.metadata)
    elif not any(each.get("data", {}).get("text/plain") == STILL_TEXT for each in of_its_cell):
        yield _note("This output needs Python or a script of its own. Open the notebook to use it.")


def _best_kind(data: Mapping[str, Any]) -> str | None:
    """None where only a script could draw it, and the text says no more than what it is."""
    is_scripted = bool(re.search(r"<(script|iframe)\b", data.get("text/html", ""), re.IGNORECASE))
    kinds = [each for each in _SHOWN if each in data and not (is_scripted and each == "text/html")]
    needs_a_script = is_scripted or _WIDGET in data or "application/javascript" in data
    return None if not kinds or (needs_a_script and kinds[0] == "text/plain") else kinds[0]


def _display(data: dict[str, Any], metadata: Mapping[str, Any] | None = None) -> NotebookNode:
    sizes = {kind: own for kind, own in (metadata or {}).items() if kind in data}
    return nbformat.v4.new_output("display_data", data, metadata=nbformat.from_dict(sizes))


def _note(words: str) -> NotebookNode:
    return _display({"text/html": str(tag("p", words, class_="ge-needs-kernel"))})


def _embedded(address: str, folder: Path) -> str:
    """A picture's file, as an address that holds it."""
    kind = mimetypes.guess_type(address)[0] or ""
    if (
        urlsplit(address).scheme
        or not kind.startswith("image/")
        or not (file := folder / unquote(address)).is_file()
    ):
        return address
    return f"data:{kind};base64,{base64.b64encode(file.read_bytes()).decode()}"


def _to_a_page(address: str, pages: Mapping[str, str]) -> str:
    parts = urlsplit(address)
    if parts.scheme or parts.netloc or not parts.path.endswith(".ipynb"):
        return address
    page = pages.get(unquote(parts.path), parts.path.removesuffix(".ipynb") + ".html")
    return parts._replace(path=page).geturl()
