"""A device's clock may be years off: before it is set, or after GPS has counted its weeks round."""

from __future__ import annotations

from contextlib import suppress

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
    field, known = caster.tags.get("TIME_START"), clock[clock != NEVER]
    if not (field and len(known)) or caster.reading.received is not None or caster.stored:
        return
    span, others = (int(known.max()) - int(known.min())) / SECOND, caster.columns.keys() - {field, CLOCK}
    names = [name for name in others if says_when_it_arrived(name) or (span > _FAR and time_rank(name) > 1)]
    for name in sorted(names, key=lambda name: (not says_when_it_arrived(name), name)):
        if (off := _off_against(_seconds(clock), caster.columns[name], name)).any():
            advice = f'It sets the order of the rows. To go by {name!r}, pass received="{name}".'
            return _warn(caster, clock, off, repr(name), advice)
    if span > _ALONE and caster.origin.files:
        off = (apart := np.abs(_seconds(clock) - np.median(known) / SECOND)) > _ALONE
        if 0 < off.sum() <= max(1, len(known) // 20) < len(known) - 1 and np.nanmax(apart[~off]) < _FAR:
            _warn(caster, clock, off, "the other rows'", "It is kept as it is.")


def _warn(caster: Caster, clock: np.ndarray, off: np.ndarray, other: str, advice: str) -> None:
    warn(
        f"{caster.tags['TIME_START']!r} is years away from {other} in {caster.origin.describe(off)}, such as "
        f"{show_moment(clock[off.argmax()])}. The device's clock may be wrong. {advice}"
    )


def _seconds(ticks: np.ndarray) -> np.ndarray:
    return np.where(ticks == NEVER, np.nan, ticks / SECOND)


def _off_against(seconds: np.ndarray, column: pd.Series, name: str) -> np.ndarray:
    other = np.full(len(seconds), np.nan)
    if content(column) in ("moment", "epoch"):
        with suppress(InputError), quietly():
            other = _seconds(TimeReader(Origin(lenient=True)).read(column, name, None).ticks)
    agree, far = np.abs(seconds - other) < 2 * _DAY, np.abs(seconds - other) > _FAR
    if agree.any():  # The other column may be the one that is wrong.
        usual = np.median(seconds[agree])
        far &= np.abs(seconds - usual) > np.abs(other - usual)
    return far & bool(agree.mean() >= 0.5 or says_when_it_arrived(name))
