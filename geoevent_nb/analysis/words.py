"""Lists, numbers and times in sentences."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from ..model.clock import SECOND, show_duration, show_moment


def in_a_row(phrases: Sequence[str]) -> str:
    return ", and ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))


def first_few(positions: Sequence[int], most: int) -> str:
    more = len(positions) - most
    return ", ".join(map(str, positions[:most])) + (f" and {more:,} more" if more > 0 else "")


def named(names: Iterable[str]) -> str:
    """As in "'A', 'B' and 'C'"."""
    *first, last = map(repr, names)
    return f"{', '.join(first)} and {last}" if first else last


def and_then(sentences: Sequence[str]) -> str:
    """Steps as one sentence, in order."""
    first, *others = (sentence.removesuffix(".") for sentence in sentences)
    return "; then ".join([first, *(each[0].lower() + each[1:] for each in others)]) + "."


def with_asides(sentence: str, *asides: str) -> str:
    """The sentence with those of some remarks that are not empty, in brackets at its end."""
    said = "; ".join(filter(None, asides))
    return f"{sentence.removesuffix('.')} ({said})." if said else sentence


def roughly(span: int) -> str:
    """A measured duration, in whole seconds or minutes."""
    unit = SECOND * (1 if span < 120 * SECOND else 60)
    return show_duration(max(round(span / unit), 1) * unit)


def agreeing(phrase: str, number: int) -> str:
    """The phrase with each `[is|are]` made to agree with a number."""
    return re.sub(r"\[([^][|]*)\|([^][|]*)\]", r"\1" if number == 1 else r"\2", phrase)


def time_of_day(clock: int) -> str:
    return show_moment(int(clock))[11:]


def setting_above(span: float) -> str:
    """A round duration of more than so many nanoseconds, as a user would type it."""
    seconds = int(span // SECOND) + 1
    return f"{seconds}s" if seconds < 60 else f"{-(-seconds // 60)}min"
