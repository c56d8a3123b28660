"""HTML and SVG built from parts, so that whatever is not markup stays text."""

from __future__ import annotations

import html
import re
from collections.abc import Iterable

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_VOID = frozenset({"br", "img", "input"})


class Markup(str):
    """Text that is already markup."""


def tag(name: str, /, *children: object, **attributes: object) -> Markup:
    """An element. In an attribute's name `_` stands for `-`, and None or False leaves the attribute out."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{_escaped(f"{value:.6g}" if isinstance(value, float) else value)}"'
        for key, value in attributes.items()
        if value is not None and value is not False
    )
    return Markup(f"<{name}{written}/>" if name in _VOID else f"<{name}{written}>{joined(children)}</{name}>")


def joined(children: Iterable[object]) -> Markup:
    """Markup as it is, lists flattened, None and False left out, and anything else as text."""
    return Markup("".join(map(_child, children)))


def _child(child: object) -> str:
    if isinstance(child, Markup):
        return child
    if isinstance(child, list | tuple):
        return joined(child)
    return "" if child is None or child is False else _escaped(child)


def _escaped(value: object) -> str:
    return html.escape(_NOT_IN_XML.sub("\ufffd", str(value)))
