"""Saved pages: one HTML file that needs no Python and no network."""

from __future__ import annotations

import base64
import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from ..io.files.replacing import local_path, replacing_file
from ..model.errors import InputError
from . import assets
from .markup import Markup, tag

# While a notebook runs for a page, its kernel has this variable, and widgets show themselves under this MIME type.
FOR_A_PAGE = "GEOEVENT_NB_FOR_A_PAGE"
PAGE_PART = "application/vnd.geoevent-nb.page-part+json"
STILL_TEXT = "A still picture of the widget."
_GENERATOR = '<meta name="generator" content="geoevent_nb, page format'


def checked_path(path: str | os.PathLike[str]) -> str | os.PathLike[str]:
    """A page replaces only a page. Check this before the work of making one."""
    if local_path(path).suffix.lower() not in (".html", ".htm"):
        name = Path(path).name
        raise InputError(
            f"A saved page's name ends in .html, and {name!r} does not. Write {Path(name).stem + '.html'!r} instead."
        )
    return path


def is_a_page(path: Path) -> bool:
    """Whether `write_page` wrote this file."""
    with path.open("rb") as file:
        return _GENERATOR.encode() in file.read(1000)


def write_page(path: str | os.PathLike[str], title: str, body: Iterable[object], *, css: str = "") -> None:
    """`body` is what `tag` and `embedded` made, and text. The page may load nothing, and runs only its own script."""
    script = assets.script("page.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src 'sha256-{digest}'"
    head = [
        Markup('<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'),
        Markup(
            f'<meta http-equiv="Content-Security-Policy" content="{policy}"><link rel="icon" href="data:,">'
        ),
        Markup(f'{_GENERATOR} 2">'),
        tag("title", title),
        tag("style", Markup(assets.styles("stepper.css", "exercise.css", "page.css") + css)),
    ]
    content = [tag("h1", title), list(body), tag("noscript", "This page needs JavaScript.")]
    page = tag(
        "html",
        tag("head", head),
        tag("body", content, tag("script", Markup(script), type="module"), class_="ge-page"),
        lang="en",
    )
    with replacing_file(checked_path(path)) as draft:
        draft.write_bytes(f"<!doctype html>{page}".encode())
