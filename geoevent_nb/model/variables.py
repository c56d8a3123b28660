"""Names for data in the Python that a repr writes, so that it runs when pasted into the user's notebook."""

from __future__ import annotations

import secrets
import sys
from collections.abc import Callable
from typing import Any

from .errors import InputError

_MOST_UNNAMED = 128
_unnamed: dict[str, Any] = {}  # The one written longest ago is first.


def notebook_variables() -> dict[str, Any] | None:
    """The variables of the notebook or script that is running, or None in any other program."""
    variables = dict(vars(sys.modules["__main__"]))
    if variables.keys().isdisjoint({"get_ipython", "ge"}) or variables.get("__package__") == "geoevent_nb":
        return None
    # IPython keeps earlier results under _, _3 and so on, which the next cell may change.
    return {name: value for name, value in variables.items() if not name.startswith("_")}


def variable_that(fits: Callable[[Any], bool]) -> str | None:
    """The name of a notebook variable whose value passes this test, if there is one."""
    return next((name for name, value in (notebook_variables() or {}).items() if fits(value)), None)


def reference_to(value: Any, noun: str, *, is_same: Callable[[Any], bool] | None = None) -> str:
    """Python that refers to a value in a `repr`: its variable's name, or else a call of `unnamed`.

    `is_same` tells whether a value that was referred to earlier will do.
    """
    fits = is_same or (lambda other: other is value)
    if (name := variable_that(fits)) is not None:
        return name
    # A counter would stand for other data after a restart.
    key = next((key for key, other in _unnamed.items() if fits(other)), f"{noun} {secrets.token_hex(3)}")
    _unnamed[key] = _unnamed.pop(key, value)
    if len(_unnamed) > _MOST_UNNAMED:
        del _unnamed[next(iter(_unnamed))]
    return f"ge.unnamed({key!r})"


def unnamed(key: str) -> Any:
    """Data that a service's printed Python refers to, because no variable of the notebook holds it.

    You need not write this call: it appears in what you paste. It works until the kernel restarts, for the latest 128
    such objects. For a cell that lasts, put the data in a variable before you print the service.

    Parameters
    ----------
    key : str
        As printed.

    Returns
    -------
    object
        The table, fences or function itself.

    Examples
    --------
    >>> import geoevent_nb as ge, pandas
    >>> enricher = ge.FileEnricher(pandas.DataFrame({"truck": [7], "driver": ["Ada"]}), "truck", "id", "driver")
    >>> enricher
    ge.FileEnricher(ge.unnamed('table ...'), 'truck', 'id', 'driver')
    """
    if key not in _unnamed:
        raise InputError(
            f"ge.unnamed({key!r}) stood for data that no variable held, and it is gone, as after a restart of the "
            "kernel. Write that data in its place."
        )
    return _unnamed[key]
