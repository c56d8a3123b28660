"""A device's clock may be years off: before it is set, or after GPS has counted its weeks round."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ..model.clock import CLOCK, NEVER, SECOND, show_moment
from ..model.errors import InputError, quietly, warn
from .casting import Caster
from .names import says_when_it_arrived, time_rank
from .origin import Origin
from .time_parts import content
from .times import TimeReader

_DAY = 86_400.0
_FAR = 360 * _DAY
_ALONE = 5 * _FAR  # With no other column to go by.


def warn_of_device_clock(caster: Caster, clock: np.ndarray) -> None:
    """Where the events' own time is the clock, warn of rows in which it is far from what the rest say."""
    field, origin = caster.tags.get("TIME_START"), caster.origin
    known = clock[clock != NEVER]
    if not (field and len(known)) or caster.reading.received is not None or caster.stored:
        return
    others = {name: column for name, column in caster.columns.items() if name not in (field, CLOCK)}
    span = (int(known.max()) - int(known.min())) / SECOND
    names = [name for name in others if says_when_it_arrived(name) or (span > _FAR and time_rank(name) > 1)]
    if not names and span < _ALONE:
        return
    seconds = _seconds(clock)
    for name in sorted(names, key=says_when_it_arrived, reverse=True):
        if (off := _off_against(seconds, others[name], name)).any():
            warn(
                f"{field!r} is years away from {name!r} in {origin.describe(off)}, such as "
                f"{show_moment(clock[off.argmax()])}. The device's clock may be wrong, and it sets the order of "
                f'the rows. To go by {name!r}, pass received="{name}".'
            )
            return
    apart = np.abs(seconds - np.nanmedian(seconds))
    off = apart > _ALONE
    are_few = 0 < off.sum() <= max(1, len(known) // 20) < len(known) - 1
    if origin.files and are_few and np.nanmax(apart[~off]) < _FAR:
        warn(
            f"{field!r} is years away from the other rows' in {origin.describe(off)}, such as "
            f"{show_moment(clock[off.argmax()])}. The device's clock may be wrong. It is kept as it is."
        )


def _seconds(ticks: np.ndarray) -> np.ndarray:
    return np.where(ticks == NEVER, np.nan, ticks / SECOND)


def _off_against(seconds: np.ndarray, column: pd.Series, name: str) -> np.ndarray:
    none = np.zeros(len(seconds), bool)
    if content(column) not in ("moment", "epoch"):
        return none
    try:
        with quietly():
            other = _seconds(TimeReader(Origin(lenient=True)).read(column, name, None).ticks)
    except InputError:
        return none
    apart = np.abs(seconds - other)
    agree = apart < 2 * _DAY
    if agree.sum() * 2 < len(agree) and not says_when_it_arrived(name):
        return none
    if not agree.any():
        return apart > _FAR
    # The other column may be the one that is wrong.
    usual = np.median(seconds[agree])
    return (apart > _FAR) & (np.abs(seconds - usual) > np.abs(other - usual))
