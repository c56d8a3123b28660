"""The errors and warnings that users see."""

from __future__ import annotations

import difflib
import inspect
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np


class GeoEventError(Exception):
    """The base of every error that geoevent_nb raises. Its message names the node at fault, and the way out.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> try:
    ...     ge.EveryNth(0)
    ... except ge.GeoEventError as error:
    ...     print(error)
    EveryNth: n must be a whole number, 1 or more, not 0.
    """

    node: str | None = None  # The name of the one at fault.

    def __str__(self) -> str:
        message = super().__str__()
        return message if self.node is None else f"{self.node}: {message}"

    def blame(self, node: str) -> None:
        """Name the node at fault. The innermost one to do so wins."""
        if self.node is None:
            self.node = node


class InputError(GeoEventError, ValueError):
    """An argument, a feed or a file is at fault. It is also a `ValueError`.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> ge.Filter("sped > 65").process({"speed": 70})
    Traceback (most recent call last):
    geoevent_nb.model.errors.InputError: Filter: ... Did you mean 'speed'? ...
    """


class KeywordError(InputError, TypeError):
    """A keyword is unknown or missing. It is also the TypeError that Python would raise."""


class UnknownNameError(InputError, KeyError):
    """No output or node has this name."""

    def __str__(self) -> str:
        return str(self.args[0])


class GeoEventWarning(UserWarning):
    """The call went on, but the result may not be what was meant.

    Examples
    --------
    >>> import warnings
    >>> import geoevent_nb as ge
    >>> with warnings.catch_warnings(record=True, action="always") as caught:
    ...     gps = ge.Definition("GPS", ["id"], {"TRACKID": "id"})
    >>> caught[0].category is ge.GeoEventWarning
    True
    """


@contextmanager
def blaming(node: str) -> Iterator[None]:
    """Name this node in any of our errors that the block raises."""
    try:
        yield
    except GeoEventError as error:
        error.blame(node)
        raise


# A live run's thread collects its own warnings. `warnings.catch_warnings` would catch every thread's.
listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listen: Callable[[str], None]) -> Iterator[None]:
    """Give the block's warnings to `listen`, in place of raising them."""
    token = listener.set(listen)
    try:
        yield
    finally:
        listener.reset(token)


def quietly() -> AbstractContextManager[None]:
    """Drop the block's warnings, for a trial of rows that will warn when they are read."""
    return listening(lambda message: None)


def warn(message: str) -> None:
    """Warn at the user's line, however deep in the package the cause was found."""
    if (listen := listener.get()) is not None:
        listen(message)
        return
    frame = inspect.currentframe()
    level = 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("geoevent_nb."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, GeoEventWarning, stacklevel=level)


def counted(number: int | np.integer, noun: str) -> str:
    """A number and its noun for a message, such as "1 event" or "2,000 events"."""
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith(('x', 's')) else 's'}"


def shortened(text: str, most: int) -> str:
    """The text, cut to this many characters with an ellipsis if it is longer."""
    return text if len(text) <= most else f"{text[: most - 1]}…"


def listed(names: Iterable[object], most: int = 20) -> str:
    """Quote names for a message."""
    quoted = [repr(name) for name in names]
    more = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more if quoted else "none"


def did_you_mean(word: object, choices: Iterable[str]) -> str:
    """A sentence that suggests the closest choice, with a space before it, or nothing."""
    folded = {choice.casefold(): choice for choice in choices}
    closest = difflib.get_close_matches(str(word).casefold(), folded, n=1)
    return f" Did you mean {folded[closest[0]]!r}?" if closest else ""
