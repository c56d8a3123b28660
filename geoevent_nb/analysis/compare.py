"""compare: the events on which two services differ."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ..runners.mishaps.kinds import as_mishaps, befallen
from ..runners.stepping.playback import Playback
from ..runners.timeline import Timeline
from .bookmark import Bookmark, Bookmarked
from .differences import Differences, by_output
from .uncut import UncutFrame


class Comparison(UncutFrame, Bookmarked):
    """What `compare` gives: a frame that the Stepper can open. So can any selection of its rows.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> changes = ge.compare(ge.EveryNth(1), ge.EveryNth(2), ge.datasets.campus())
    >>> type(changes.query("position > 4")).__name__
    'Comparison'
    """

    _metadata: ClassVar[list[str]] = ["compared"]
    compared: Bookmark  # The two services and their feeds.

    def bookmark(self) -> Bookmark:
        return self.compared._replace(positions=np.unique(self["position"]).tolist())


def compare(a: Any, b: Any, *feeds: Any, mishap: Any = None, until: Any = None) -> Comparison:
    """Replay two services on the same feeds, and list the output events on which they differ.

    Events are matched by the position of the input event that caused them, and by track. Where that leaves a
    choice, the most alike are matched. Outputs are matched by name, unless each service has just one. A field that one
    side lacks counts as null.

    Parameters
    ----------
    a, b : processor, chain or Service
        The two to compare. Neither is changed.
    *feeds : DataFrame, Polls, or one dict of them
        As `replay` takes them.
    mishap : Mishap or list of them, optional
        What befalls `b` alone. An event's outputs are then matched wherever it has moved to, and a timer's by track
        and nearest time. Fields that come from the clock, such as an incident's `id`, are not compared. Nor is what
        timers do after the recording's end, while late events are still coming.
    until : datetime, str, number of seconds or timedelta, optional
        As in `replay`, for both.

    Returns
    -------
    Comparison
        A DataFrame, empty if they agree. `difference` says whether an event is `missing` from `b`, `extra` in it, or
        `different`. For a different one, `fields` names what differs, and `a` and `b` have the values. The other
        columns are `position`, `output`, `track_id` and `received_time`. `Stepper` opens it, or any of its rows, side
        by side.

    Examples
    --------
    >>> import geoevent_nb as ge, pandas
    >>> cars = ge.as_feed(pandas.DataFrame({"id": "a", "speed": [64, 65, 66]}), every="1s")
    >>> changes = ge.compare(ge.Filter("speed > 65"), ge.Filter("speed >= 65"), cars)
    >>> changes[["position", "difference"]].values.tolist()
    [[1, 'extra']]
    """
    timeline, mishaps = Timeline(feeds, until=until), as_mishaps(mishap)
    bad_day = befallen(timeline, mishaps)
    result = comparison(by_output(Playback(a, timeline), Playback(b, bad_day)), a, b, feeds)
    result.compared = result.compared._replace(feeds=feeds if until is None else timeline, mishaps=mishaps)
    return result


def comparison(outputs: Sequence[Differences], a: Any, b: Any, feeds: tuple[Any, ...]) -> Comparison:
    result = Comparison(_frame(outputs))
    result.compared = Bookmark({"a": a, "b": b}, feeds, [], None)
    return result


def differences(a: Playback, b: Playback, *, strict: bool = True) -> pd.DataFrame:
    """Unless `strict`, outputs that share no name differ on every event."""
    return _frame(by_output(a, b, strict=strict))


def _frame(outputs: Sequence[Differences]) -> pd.DataFrame:
    frames = [each.frame() for each in [each for each in outputs if each] or outputs[:1]]
    if len(frames) == 1:
        return frames[0]
    return pd.concat(frames).sort_values("position", kind="stable", ignore_index=True)
