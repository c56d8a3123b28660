"""profile: a first look at a feed."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..geometry.degrees import centres
from ..geometry.earth import GEOD
from ..io.recording import Recording
from ..model.batch import Batch
from ..model.clock import CLOCK, NEVER, SECOND, nanoseconds, timestamp, timestamps
from ..model.columns import objects
from ..model.errors import InputError
from ..model.fields import DATE, STRING, TEXT
from ..runners.counts import is_recording
from ..runners.rows import Rows, previous_rows
from ..runners.timeline import Timeline
from .profile_reading import choices
from .profile_settings import FeedRhythm, suggested_settings
from .tracks import TrackReports

_SILENCE = 5  # Times the feed's usual interval.
_MISSED = 3  # Times the track's own.
_ENOUGH = 4  # The events that show a track's rhythm.
_FASTEST = 400.0  # Metres a second: above any airliner.
_JUMP = 10  # Times the speed that 90% of the feed's moves stay under.
_SHORTEST_JUMP = 500.0  # Metres. Less may be the receiver's error.
_MOST_BINS = 120
_BINS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 3 * 3600, 6 * 3600, 12 * 3600, 86_400)


class Profile:
    """A feed, described. A notebook shows all of it, with plots and a map; each attribute is a plain table.

    Parameters
    ----------
    feed : DataFrame or Polls
        The feed to describe.
    match : DataFrame or Polls, optional
        A second feed, whose rate this one's is to be matched with.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> ge.profile(ge.datasets.harbor()).reading.loc["track id"].tolist()
    ['MMSI', 'track_id=', 'by its name']
    """

    def __init__(self, feed: Any, match: Any = None) -> None:
        self._timeline, self._is_recorded = Timeline([feed]), isinstance(feed, Recording)
        batches = self._timeline.feeds
        if len(batches) != 1 or not len(batches[0]):
            raise InputError("profile takes one feed that has events. Give a second one as match=.")
        self._batch: Batch = batches[0]
        rows = Rows(batches)
        self._tracks, self._clock = rows.tracks, rows.clock
        previous = previous_rows(self._tracks)
        self._gaps = np.where(previous >= 0, (self._clock - self._clock[previous]) / SECOND, np.nan)
        self._match = None if match is None else Profile(match)

    @cached_property
    def reading(self) -> pd.DataFrame:
        """How the feed was read: each choice, and the option of `read_feed` or `as_feed` that changes it."""
        return choices(self._batch.definition, is_recorded=self._is_recorded)

    @cached_property
    def summary(self) -> pd.Series:
        """The number of events and tracks, the span, the rate, the most tracks at once, and the usual interval.

        The hours covered leave out each long pause of the whole feed, and the rate is that within them.
        """
        steps = np.diff(self._clock)[is_recording(self._clock, self._tracks)] / SECOND
        covered = float(steps.sum())
        figures = {
            "events": len(self._clock),
            "tracks": len(self._tracks.names),
            "first": timestamp(int(self._clock[0])),
            "last": timestamp(int(self._clock[-1])),
            "hours covered": round(covered / 3600, 2),
            "events a second": round(len(steps) / covered, 3) if covered else math.nan,
            "most in one second": int(np.unique(self._clock // SECOND, return_counts=True)[1].max()),
            "most tracks alive": int(self._alive(np.sort(self._lives[0])).max(initial=0)),
            "usual interval (s)": self._usual,
            "late rows sorted on reading": int(self._batch.definition.recognised.get("late", 0)),
        }
        return pd.Series(figures, dtype=object, name=self._batch.definition.name)

    @cached_property
    def rate(self) -> pd.DataFrame:
        """Over time: the events, and the tracks that are between their first event and their last."""
        least = (self._clock[-1] - self._clock[0]) / SECOND / _MOST_BINS
        width = next((each for each in _BINS if each >= least), math.ceil(least / 86_400) * 86_400) * SECOND
        first = self._clock[0] // width
        events = np.bincount(self._clock // width - first)
        starts = (first + np.arange(len(events), dtype=np.int64)) * width
        table = {
            "events": events,
            "per_second": events * SECOND / width,
            "tracks_alive": self._alive(starts, width - 1),
        }
        return pd.DataFrame(table, index=pd.Index(timestamps(starts), name=CLOCK))

    @cached_property
    def tracks(self) -> pd.DataFrame:
        """A row for each track, with its report intervals in seconds."""
        gaps = (
            pd.Series(self._gaps).groupby(self._tracks.codes).agg(["median", "max"]).drop(-1, errors="ignore")
        )
        return pd.DataFrame(
            {
                "events": self._tracks.grouped().sizes,
                "first": timestamps(self._lives[0]),
                "last": timestamps(self._lives[1]),
                "usual_interval": gaps["median"].to_numpy(),
                "longest_interval": gaps["max"].to_numpy(),
            },
            index=pd.Index(self._tracks.names, name="track_id"),
        )

    @cached_property
    def silences(self) -> pd.DataFrame:
        """Each interval over five times the feed's usual one and three times its track's, by the event that ends it.

        They go by each track's own time, so a device that repeats a report is silent, and one that sends late is not.
        """
        rows, seconds = np.empty(0, np.intp), np.empty(0)
        if self._tracks.names:
            reports = TrackReports(self._batch, located=False)
            intervals = pd.Series(reports.since_last / SECOND).where(reports.since_last > 0)
            usual, own = intervals.dropna().median(), intervals.groupby(reports.track).transform("median")
            is_silence = (intervals > np.maximum(_SILENCE * usual, _MISSED * own)).to_numpy()
            rows, seconds = reports.rows[is_silence], intervals.to_numpy()[is_silence]
        table = self._listed(rows).assign(seconds=seconds).sort_values("position")
        return table.sort_values("seconds", ascending=False, kind="stable", ignore_index=True)

    @cached_property
    def problems(self) -> pd.DataFrame:
        """A row for each problem of each event.

        An event can be late, be repeated, have no track id, time or geometry, be at (0, 0), or be an impossible jump.
        That is one of over 500 m that is faster than 400 m/s, or than ten times the speed that 90% of the feed's
        moves stay under. `read_feed` sorts late rows into place, and `summary` counts them. To see which they are,
        read with `order="file"`.
        """
        masks = self._problem_masks()
        tables = [self._listed(np.flatnonzero(mask)).assign(problem=name) for name, mask in masks.items()]
        table = pd.concat(tables).sort_values("position", kind="stable", ignore_index=True)
        return table[["position", "problem", "track_id", CLOCK]]

    @cached_property
    def fields(self) -> pd.DataFrame:
        """Each field's type, its tags, and how many of its values are null or blank."""
        definition, rows = self._batch.definition, {}
        for field, kind in definition.fields.items():
            column = pd.Series(self._batch[field], copy=False)
            is_blank = column.astype(TEXT).str.strip() == "" if kind == STRING else False
            empty = int((column.isna() | is_blank).sum())
            tags = ", ".join(tag for tag, tagged in definition.tags.items() if tagged == field)
            rows[field] = {
                "type": str(kind),
                "tags": tags,
                "empty": empty,
                "empty_share": empty / len(column),
            }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("field")

    @cached_property
    def settings(self) -> pd.DataFrame:
        """The cache sizes, gap duration and refresh time that follow from this feed.

        Each was tried in a replay, and `why` has what that counted, such as the alarms of this gap and of shorter ones.
        """
        return suggested_settings(self.rhythm, None if self._match is None else self._match.rhythm)

    @cached_property
    def problem_counts(self) -> pd.DataFrame:
        """For each kind of problem, how many events have it, and where the first few are."""
        by_kind = self.problems.groupby("problem", sort=False)["position"]
        firsts = by_kind.agg(lambda positions: ", ".join(map(str, positions[:5]))).astype(object)
        return pd.DataFrame({"events": by_kind.size(), "first positions": firsts})

    def __repr__(self) -> str:
        parts = [self.reading, self.summary, self.problem_counts, self.settings]
        return "\n\n".join(
            [f"Profile of {self.summary.name}", *(part.to_string() for part in parts if len(part))]
        )

    def _repr_html_(self) -> str:
        from ..views.results.profile import report

        return report(self, self._gaps[self._gaps > 0], self._places)

    @cached_property
    def _usual(self) -> float:
        gaps = self._gaps[self._gaps > 0]
        return float(np.median(gaps)) if len(gaps) else math.nan

    @cached_property
    def rhythm(self) -> FeedRhythm:
        """How often its tracks report, which the settings go by."""
        known = self.tracks[self.tracks["usual_interval"] > 0]
        regular = known[known["events"] >= _ENOUGH]
        usual = (regular if len(regular) else known)["usual_interval"].to_numpy()
        return FeedRhythm(self._timeline, self._tracks.names, usual)

    @cached_property
    def _lives(self) -> tuple[np.ndarray, np.ndarray]:
        groups = self._tracks.grouped()
        return self._clock[groups.firsts], self._clock[groups.lasts]

    @cached_property
    def _places(self) -> np.ndarray | None:
        definition = self._batch.definition
        if (field := definition.tags.get("GEOMETRY")) is None:
            return None
        return centres(np.asarray(self._batch[field], dtype=object), definition.fields[field].crs)

    def _alive(self, starts: np.ndarray, length: int = 0) -> np.ndarray:
        firsts, lasts = map(np.sort, self._lives)
        return np.asarray(np.searchsorted(firsts, starts + length, "right") - np.searchsorted(lasts, starts))

    def _listed(self, rows: np.ndarray) -> pd.DataFrame:
        tracks = objects([*self._tracks.names, None])[self._tracks.codes[rows]]
        columns = {
            "position": rows,
            "track_id": pd.Series(tracks, dtype=object),
            CLOCK: timestamps(self._clock[rows]),
        }
        return pd.DataFrame(columns)

    def _problem_masks(self) -> dict[str, np.ndarray]:
        definition, codes = self._batch.definition, self._tracks.codes
        field = definition.tags.get("TIME_START")
        times = nanoseconds(self._batch[field]) if field and definition.fields[field] == DATE else self._clock
        is_timed = times != NEVER
        latest = pd.Series(times).groupby(codes).cummax().to_numpy()
        repeated = pd.DataFrame({"track": codes, "time": times}).duplicated().to_numpy()
        masks = {
            "no track id": (codes < 0) & ("TRACK_ID" in definition.tags),
            "no time": ~is_timed,
            "late": is_timed & (times < latest),
            "repeated": is_timed & repeated & (codes >= 0),
        }
        if self._places is not None:
            nowhere, at_zero = np.isnan(self._places[:, 0]), (self._places == 0).all(axis=1)
            jumps = self._jumps(times, is_timed & ~nowhere & ~at_zero)
            masks |= {"null geometry": nowhere, "at (0, 0)": at_zero, "impossible jump": jumps}
        return masks

    def _jumps(self, times: np.ndarray, usable: np.ndarray) -> np.ndarray:
        assert self._places is not None
        previous = previous_rows(self._tracks._replace(codes=np.where(usable, self._tracks.codes, -1)))
        rows, jumps = np.flatnonzero(previous >= 0), np.zeros(len(times), bool)
        ends = [
            axis.tolist() if len(rows) == 1 else axis
            for at in (rows, previous[rows])
            for axis in self._places[at].T
        ]
        metres = np.asarray(GEOD.inv(*ends)[2])
        speeds = metres / np.maximum(np.abs(times[rows] - times[previous[rows]]) / SECOND, 1)
        moving = speeds[speeds > 1]
        limit = min(_FASTEST, _JUMP * np.quantile(moving, 0.9)) if len(moving) else _FASTEST
        jumps[rows] = (speeds > limit) & (metres > _SHORTEST_JUMP)
        return jumps


def profile(feed: Any, match: Any = None) -> Profile:
    """Take a first look at a feed: how it was read, its rate, its tracks and what is wrong with it.

    Parameters
    ----------
    feed : DataFrame or Polls
        The feed to describe.
    match : DataFrame or Polls, optional
        A second feed. The settings then include the throttle interval that brings the two to one rate.

    Returns
    -------
    Profile
        With the tables `reading`, `summary`, `rate`, `tracks`, `silences`, `problems`, `fields` and `settings`.

    Examples
    --------
    A silence is over five times the usual interval, so that of 50 seconds is none.

    >>> import geoevent_nb as ge, pandas as pd
    >>> reports = pd.DataFrame({"id": "a", "time": [0, 10, 20, 30, 80, 131]})
    >>> ge.profile(ge.as_feed(reports, start="2024-05-01")).silences["seconds"].tolist()
    [51.0]
    """
    return Profile(feed, match)
