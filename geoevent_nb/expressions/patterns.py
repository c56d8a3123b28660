"""Regular expressions as Java writes them, and SQL's LIKE. Neither can hang."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Callable
from typing import Any

import pyarrow.compute as pc

from ..model.errors import InputError
from .operations import check_length, text_of
from .terms import Kind, Term, apply
from .tree import excerpt

SECONDS_PER_VALUE = 1.0
_MOST_REPEATS = 1_000_000


@functools.lru_cache(maxsize=512)
def compiled(pattern: str) -> Any:
    import regex

    # The library writes counted repeats out in full, so nested ones multiply.
    counts = re.findall(r"([)}]?)\{(\d{1,12})", pattern)
    repeats = math.prod(int(count) or 1 for group, count in counts if group)
    if repeats * max((int(count) for group, count in counts if not group), default=1) > _MOST_REPEATS:
        raise InputError(f"{excerpt(pattern)} counts over {_MOST_REPEATS:,} repeats. Use + or * instead.")
    quoted = re.sub(
        r"\\\\|\\Q(.*?)(?:\\E|\Z)",
        lambda found: found[0] if found[1] is None else regex.escape(found[1]),
        pattern,
        flags=re.DOTALL,
    )
    try:
        return regex.compile(quoted, regex.VERSION1)  # Version 1 has Java's [a-z&&[^e]].
    except (regex.error, RecursionError, OverflowError) as error:
        raise InputError(
            f"{excerpt(pattern)} is not a regular expression: {error}. Any text is .* and a literal * is \\*."
        ) from None


def _regex_function(kind: Kind, rule: Callable[..., Any], text: Term, pattern: Term, *more: Term) -> Term:
    pattern = text_of(pattern)
    if pattern.is_constant and pattern.value is not None:
        compiled(pattern.value)

    def timed(value: str, source: str, *others: str) -> Any:
        try:
            expression = compiled(source)
        except InputError:  # It came from a field, so only this event is at fault.
            return None
        try:
            return rule(expression, value, *others)
        except TimeoutError:
            raise InputError(
                f"The regular expression {excerpt(source)} ran for over {SECONDS_PER_VALUE:g} s on "
                f"{excerpt(value)}. Rewrite it with no repeat inside a repeat."
            ) from None

    return apply(kind, timed, text_of(text), pattern, *map(text_of, more))


def matches(text: Term, pattern: Term) -> Term:
    """Whether the whole value matches."""

    def rule(expression: Any, value: str) -> bool:
        return expression.fullmatch(value, timeout=SECONDS_PER_VALUE) is not None

    return _regex_function(Kind.BOOLEAN, rule, text, pattern)


def first_match(text: Term, pattern: Term) -> Term:
    def rule(expression: Any, value: str) -> str | None:
        found = expression.search(value, timeout=SECONDS_PER_VALUE)
        return None if found is None else found[0]

    return _regex_function(Kind.TEXT, rule, text, pattern)


def substitute(count: int, text: Term, pattern: Term, replacement: Term) -> Term:
    """Replace `count` matches, or all if it is 0. In the replacement, $1 and ${name} are groups."""

    def rule(expression: Any, value: str, template: str) -> str | None:
        length = len(value)

        def expand(found: Any) -> str:
            nonlocal length
            piece = re.sub(r"(?s)\\(.)|\$(\d)|\$\{(\w+)\}", lambda part: _part(part, found), template)
            check_length(length := length + len(piece) - len(found[0]))
            return piece

        try:
            return expression.sub(expand, value, count=count, timeout=SECONDS_PER_VALUE)
        except IndexError:  # No such group.
            return None

    return _regex_function(Kind.TEXT, rule, text, pattern, replacement)


def _part(part: re.Match[str], found: Any) -> str:
    return part[1] or found[part[3] or int(part[2])] or ""


def like(text: Term, pattern: Term, escape: Term) -> Term:
    """SQL's LIKE, in which % is any text and _ any one character. Letter case matters."""
    pattern, mark = text_of(pattern), escape.value
    if not escape.is_constant or not isinstance(mark, str) or len(mark) > 1:
        raise InputError("ESCAPE takes one character in quotes, as in LIKE '50$%' ESCAPE '$'.")
    kernel = None
    if pattern.is_constant and pattern.value is not None:
        pieces = _pieces(pattern.value, mark, lambda character: f"\\x{{{ord(character):x}}}")
        kernel = lambda array, _: pc.match_substring_regex(array, rf"(?s)\A{'.*'.join(pieces)}\z")  # noqa: E731
    return apply(
        Kind.BOOLEAN,
        lambda value, source: _like(source, mark)(value) is not None,
        text_of(text),
        pattern,
        kernel=kernel,
    )


def _pieces(pattern: str, escape: str, quote: Callable[[str], str]) -> list[str]:
    """A regular expression for each stretch between % signs."""
    pieces, characters = [""], iter(pattern)
    for character in characters:
        if character == escape:
            pieces[-1] += quote(next(characters, escape))
        elif character == "%":
            pieces.append("")
        else:
            pieces[-1] += "." if character == "_" else quote(character)
    return pieces


@functools.lru_cache(maxsize=512)
def _like(pattern: str, escape: str) -> Callable[[str], Any]:
    first, *rest = _pieces(pattern, escape, re.escape)
    # Each middle stretch takes its first place and keeps it, so nothing backtracks.
    middle = "".join(f"(?>.*?{piece})" for piece in rest[:-1])
    return re.compile(first + middle + (f".*{rest[-1]}" if rest else ""), re.DOTALL).fullmatch
