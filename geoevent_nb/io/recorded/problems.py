"""What went wrong in a live run, as `Live.problems` lists it and a recording keeps it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd

from ...model.clock import timestamps
from ...model.errors import GeoEventError
from ...model.fields import TEXT


class Problem(NamedTuple):
    time: int
    where: str  # A source, an output or the service.
    kind: str
    message: str
    record: str | None = None


def problem_table(problems: Iterable[Problem]) -> pd.DataFrame:
    rows = list(problems)
    table = pd.DataFrame([row[1:] for row in rows], columns=list(Problem._fields[1:]), dtype=TEXT)
    table.insert(0, "time", timestamps([row.time for row in rows]))
    return table


def in_words(error: BaseException) -> str:
    """Our own errors are sentences already. Any other needs its type."""
    return str(error) if isinstance(error, GeoEventError) else f"{type(error).__name__}: {error}"
