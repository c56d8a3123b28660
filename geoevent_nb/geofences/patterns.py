"""Choosing fences as GeoEvent Manager does: by `category/name`, each side a regular expression."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
import regex

from ..model.errors import InputError
from .index.fence_index import FenceIndex


def selected(index: FenceIndex, pattern: str) -> np.ndarray:
    """Whether each fence matches."""
    return _matching(zip(index.categories, index.names, strict=True), pattern)


@lru_cache(maxsize=65_536)
def is_selected(patterns: tuple[str, ...], category: str, name: str) -> bool:
    """Whether one fence matches all the patterns."""
    return all(_matching([(category, name)], pattern)[0] for pattern in patterns)


def _matching(fences: Iterable[tuple[str, str]], pattern: str) -> np.ndarray:
    try:
        in_category, named = map(regex.compile, sides_of(pattern))
        chosen = [
            bool(in_category.fullmatch(its_category, timeout=1) and named.fullmatch(its_name, timeout=1))
            for its_category, its_name in fences
        ]
    except (regex.error, TimeoutError) as error:
        raise InputError(
            f"The pattern {pattern!r} cannot be used: {error}. Each side of the slash is a regular expression, "
            "so 'any text' is written .* and a bracket needs a backslash."
        ) from None
    return np.array(chosen, bool)


def sides_of(pattern: str) -> tuple[str, str]:
    """The category's pattern and the name's."""
    category, slash, name = pattern.partition("/")
    return (category, name) if slash else (".*", pattern)


def missed_namesake(indexes: Sequence[FenceIndex], pattern: str) -> str | None:
    """A message with the escaped pattern, if this one spells a name or a category that it does not match."""
    category, name = sides_of(pattern)
    names = {each for index in indexes for each in index.names}
    categories = {each for index in indexes for each in index.categories}
    if "/" in pattern and pattern in names and not (category in categories and name in names):
        meant = f".*/{_escaped(pattern)}"
    else:
        category, name = _as_meant(category, categories), _as_meant(name, names)
        meant = f"{category}/{name}" if "/" in pattern else name
    if meant == pattern:
        return None
    return (
        f"The pattern {pattern!r} is a regular expression, so it misses the fences of exactly that name. "
        f"For those, write {meant!r}."
    )


def pastable(indexes: Sequence[FenceIndex], pattern: str) -> str:
    """The pattern, or one of the same meaning where `select` would take it for a mistake."""
    if missed_namesake(indexes, pattern) is None:
        return pattern
    return "/".join(f"(?:{side})" for side in sides_of(pattern))


def _as_meant(side: str, known: set[str]) -> str:
    try:
        return _escaped(side) if side in known and not regex.fullmatch(side, side, timeout=1) else side
    except (regex.error, TimeoutError):
        return _escaped(side)


def _escaped(name: str) -> str:
    return regex.escape(name, literal_spaces=True)
