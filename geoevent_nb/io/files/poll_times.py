"""When a poll was made."""

from __future__ import annotations

import datetime as dt
import re
from contextlib import suppress
from pathlib import Path

import pandas as pd

from ...model.errors import InputError

_EPOCH_IN_NAME = re.compile(r"(?<!\d)(1[0-8]\d{8})(\d{3})?(?!\d)")
_DATE_IN_NAME = re.compile(
    r"""(?<!\d) ((?:19|20)\d\d) [-_.]? (\d\d) [-_.]? (\d\d)
    (?: [T_ -]? (\d\d) (?: [-_.:h]? (\d\d) (?: [-_.:m]? (\d\d) (?: \.? (\d{3}(?:\d{3})?) )? )? )?
        (Z | \+\d\d[-_:]?\d\d | (?<=\d{6})-[01]\d[03]0 | -\d\d:\d\d)? )? (?!\d)""",
    re.VERBOSE,
)


def time_in_name(path: Path) -> dt.datetime:
    if found := _DATE_IN_NAME.search(path.name):
        year, month, day, hour, minute, second, fraction, offset = found.groups("")
        clock = f"{hour or '00'}:{minute or '00'}:{second or '00'}.{fraction or 0}"
        with suppress(ValueError):
            return dt.datetime.fromisoformat(f"{year}-{month}-{day}T{clock}{offset[:3]}{offset[3:][-2:]}")
    elif found := _EPOCH_IN_NAME.search(path.name):
        return pd.Timestamp(int(found[1] + (found[2] or "000")), unit="ms", tz="UTC")
    raise InputError(
        f"The name {path.name} holds no time such as 20240501T080000Z. Give each poll's with times=."
    )
