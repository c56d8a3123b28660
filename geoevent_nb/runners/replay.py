"""replay: a recording through a service, from the start."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from ..model.errors import InputError
from ..model.options import whole_number
from .mishaps.kinds import as_mishaps, befallen
from .run import Run
from .stepping.playback import Playback, timeline_for


def replay(
    service: Any, *feeds: Any, batch_size: int | None = None, mishap: Any = None, until: Any = None
) -> Run:
    """Play feeds through a fresh copy of a service. Nothing is written to any layer.

    Parameters
    ----------
    service : Processor, Chain or Service
    *feeds : DataFrame, Polls or Recording
        Or one dict that names them. They are merged by clock, ties in the order given.
    batch_size : int, optional
        The rows handled at once. It bounds the working memory, and changes no result.
    mishap : Mishap or list of them, optional
        What befalls the server, such as `ge.mishaps.Restart("2020-06-30 00:30")`. The feeds are not changed, and
        `Run.sources` and `Run.explain` still go by each event's position in them.
    until : datetime, str, number of seconds or timedelta, optional
        A moment, or a duration past the last event. Timers run on to it, so a track that falls silent as the
        recording ends still gets its alarm.

    Returns
    -------
    Run

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> ships, throttle = ge.datasets.harbor().head(500), ge.EventVolumeController("5min")
    >>> ge.replay(throttle, ships).output.equals(ge.replay(throttle, ships, batch_size=7).output)
    True
    """
    size = None if batch_size is None else whole_number(batch_size, "batch_size")
    mishaps = as_mishaps(mishap)
    playback = Playback(service, befallen(timeline_for(service, feeds, until), mishaps), batch_size=size)
    run = Run(playback)
    for output in run:
        # An output that mixes definitions is an error only when it is read whole.
        with suppress(InputError):
            run.build(output)
            playback.outputs.pop(output)  # The frame now holds these rows.
    return run
