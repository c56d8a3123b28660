"""Checks on the plain arguments that many processors share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from numbers import Integral

import numpy as np

from .errors import InputError, did_you_mean, listed


def one_of(value: object, choices: Sequence[str], option: str) -> str:
    """The choice that `value` spells, in any letter case."""
    for choice in choices:
        if isinstance(value, str) and value.strip().casefold() == choice.casefold():
            return choice
    raise InputError(
        f"{option} cannot be {value!r}.{did_you_mean(value, choices)} Use one of {listed(choices)}."
    )


def whole_number(value: object, option: str, *, least: int = 1) -> int:
    """Check a setting that must be a whole number."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{option} must be a whole number, {least} or more, not {value!r}.")
    return int(value)


def flag(value: object, option: str) -> bool:
    """Check a setting that must be True or False."""
    # The text "No" is truthy, and GeoEvent Manager's users type it.
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{option} must be True or False, not {value!r}.")
    return bool(value)


def text(value: object, option: str) -> str:
    """Check a setting that must be text."""
    if not isinstance(value, str) or not value.strip():
        shown = repr(value) if isinstance(value, str | int | None) else f"a {type(value).__name__}"
        raise InputError(f"{option} must be a name, as text, not {shown}.")
    return value


def names(value: object, option: str) -> list[str]:
    """Names from a list, or from comma-separated text as GeoEvent Manager takes them."""
    if isinstance(value, str):
        value = [name.strip() for name in value.split(",")]
    if not isinstance(value, Iterable):
        raise InputError(f"{option} must be a list of names or comma-separated text, not {value!r}.")
    return [text(name, f"Each of {option}") for name in value]
