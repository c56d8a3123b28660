"""stress: what each mishap would cost a service."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from ...model.columns import objects
from ...runners.mishaps.kinds import Mishap, as_mishaps, check_moments
from ...runners.progress import ProgressBar
from ...runners.stepping.playback import timeline_for
from ...runners.timeline import Timeline
from ...service.chain import graph_of
from ..bookmark import ORIGIN, Bookmark, RowsOrigin
from .choosing import usual_mishaps
from .trying import BadDay, Cost, OrdinaryDay

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Stressed(RowsOrigin):
    """All that `stress` found. Its frame, and each row of that, leads back here."""

    service: Any
    timeline: Timeline
    sent: int  # On the ordinary day.
    days: Sequence[BadDay]

    def days_in(self, rows: pd.DataFrame | pd.Series) -> list[BadDay]:
        """Those that some rows of the frame, or one, stand for. There are none without the column `mishap`."""
        cells = [] if "mishap" not in rows else [rows["mishap"]] if rows.ndim == 1 else rows["mishap"]
        return [day for cell in cells for day in [self._day_of(cell)] if day is not None]

    def _day_of(self, cell: object) -> BadDay | None:
        return next((day for day in self.days if _cell(day.mishaps) == cell), None)

    def bookmark(self, rows: pd.DataFrame | pd.Series) -> Bookmark | None:
        days = sorted(self.days_in(rows), key=lambda day: (day.cost is None, -day.harm))
        return Bookmark(self.service, self.timeline, [], None, mishaps=days[0].mishaps) if days else None


class Stress(pd.DataFrame):
    """What `stress` gives: a frame that a notebook shows with a plot. `Stepper` opens any row, or the worst.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> result = ge.stress(ge.Filter("SOG > 30"), ge.datasets.harbor())
    >>> result["mishap"].tolist(), len(result.figure().axes)
    ([Repeats(0.05, '4min')], 1)
    """

    @property
    def _constructor(self) -> type[Self]:
        return type(self)

    def figure(self) -> Figure:
        """Plot the lost, false and changed outputs of each mishap, and the harm that its remedy leaves.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from ...views.results.stress import plot

        return plot(self.attrs[ORIGIN].days_in(self))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the table, the plot and the remedies as one HTML page, which holds no event.

        Parameters
        ----------
        path : str or Path
            The file to write, whose name ends in ``.html``. One that is there is replaced.
        """
        from ...views.results.stress import save_page

        origin = self.attrs[ORIGIN]
        save_page(path, getattr(origin.service, "name", None), [origin], {})

    def _days(self) -> list[BadDay] | None:
        """None once the frame is no longer rows of the result as it was given."""
        origin = self.attrs.get(ORIGIN)
        if origin is None or list(self.columns) != ["mishap", *Cost._fields, "remedy", "price"]:
            return None
        days: list[BadDay] = origin.days_in(self)
        return days if len(days) == len(self) else None

    def __repr__(self) -> str:
        from ...views.results.stress import as_text

        days = self._days()
        return str(super().__repr__()) if days is None else as_text(self.attrs[ORIGIN], days, self.index)

    def _repr_html_(self) -> str | None:
        from ...views.results.stress import as_html

        days = self._days()
        return super()._repr_html_() if days is None else as_html(self.attrs[ORIGIN], days, self.index)


def stress(service: Any, *feeds: Any, mishaps: Any = None, until: Any = None) -> Stress:
    """Replay a service on some bad days, count what each costs, and try remedies.

    Outputs are paired as `compare` does under a mishap. Two more things are no harm: a throttle that passes a
    neighbouring event of the track, and a layer that misses an event which a newer one has overtaken. A layer that
    takes such an event has an `extra` one.

    Parameters
    ----------
    service : processor, chain or Service
        It is not changed, and nothing is written to any layer.
    *feeds : DataFrame, Polls, Recording, or one dict of them
        As `replay` takes them.
    mishaps : list, optional
        The mishaps to try, one for each row. A list within it happens all on one day. By default, each kind that can
        matter to this service, sized from how long the feed is and how often its tracks report. A restart is tried at
        five moments, and the worst is given.
    until : datetime, str, number of seconds or timedelta, optional
        As in `replay`.

    Returns
    -------
    Stress
        A DataFrame with a row for each `mishap`. `sent` is the events that the service then sends. Beside an ordinary
        day, so many are `missing`, `extra` or `different`. All four are null if the service fails. `remedy` is a
        service to which the mishap was seen to do at least a quarter less harm, or None. Its `price` is the number of
        outputs that it changes on an ordinary day.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> enters = ge.Filter(ge.spatial("enter", ge.datasets.counties()))
    >>> row = ge.stress(enters, ge.datasets.harbor(), mishaps=[ge.mishaps.Restart("2020-06-30 00:30")]).iloc[0]
    >>> int(row["sent"]), row["remedy"] is None
    (514, False)
    """
    found = stressed(service, timeline_for(service, feeds, until), mishaps)
    counts = pd.DataFrame([day.cost or (None,) * 4 for day in found.days], columns=Cost._fields)
    remedies = [day.remedy for day in found.days]
    result = Stress(
        {
            "mishap": objects([_cell(day.mishaps) for day in found.days]),
            **counts.astype("int64" if all(day.cost for day in found.days) else "Int64"),
            "remedy": objects([each and each.service for each in remedies]),
            "price": pd.array([each and each.price for each in remedies], "Int64"),
        }
    )
    result.attrs[ORIGIN] = found
    return result


def stressed(service: Any, timeline: Timeline, mishaps: Any = None) -> Stressed:
    if mishaps is None:
        rows = [[[each] for each in kind] for kind in usual_mishaps(graph_of(service), timeline)]
    else:
        given = mishaps if isinstance(mishaps, list | tuple) else [mishaps]
        rows = [[as_mishaps(each, "mishaps")] for each in given]
        check_moments([each for (together,) in rows for each in together], timeline)
    with closing(ProgressBar(len(rows), "mishaps")) as bar:
        ordinary, days = OrdinaryDay(service, timeline, lambda: bar.advance(0)), []
        for choices in rows:
            days.append(ordinary.worst_of(choices))
            bar.advance()
    return Stressed(service, timeline, ordinary.sent, days)


def _cell(mishaps: Sequence[Mishap]) -> Mishap | list[Mishap]:
    return mishaps[0] if len(mishaps) == 1 else list(mishaps)
