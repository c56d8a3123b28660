"""The arithmetic of the motion calculator: one step of a track, and its running figures."""

from __future__ import annotations

from math import inf, isnan, nan
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...geometry.earth import compass
from ...geometry.short_lines import inverse
from ...model.clock import SECOND
from ..shared.position_node import Positions, Stepped

HOUR = 3600


class Motion(NamedTuple):
    """A track at its latest location. What cannot be known is NaN, and an extreme of nothing is infinite."""

    longitude: float
    latitude: float
    z: float
    time: int
    from_longitude: float = nan
    from_latitude: float = nan
    steps: int = 0
    distance: float = nan
    height: float = nan
    timespan: float = nan
    speed: float = nan
    heading: float = nan
    slope: float = nan
    minTimespan: float = inf
    maxTimespan: float = -inf
    minDistance: float = inf
    maxDistance: float = -inf
    minHeight: float = inf
    maxHeight: float = -inf
    minSpeed: float = inf
    maxSpeed: float = -inf
    minAcceleration: float = inf
    maxAcceleration: float = -inf
    minSlope: float = inf
    maxSlope: float = -inf
    heights: int = 0
    accelerations: int = 0
    slopes: int = 0
    sumHeight: float = 0.0
    sumAcceleration: float = 0.0
    sumSlope: float = 0.0
    cumulativeDistance: float = 0.0
    cumulativeTime: float = 0.0


_WHOLE = ("time", "steps", "heights", "accelerations", "slopes")
MOTION = np.dtype([(field, "i8" if field in _WHOLE else "f8") for field in Motion._fields])

FIGURES = (
    *("distance", "height", "timespan", "speed", "heading", "slope"),
    *(
        kind + what
        for what in ("Timespan", "Distance", "Height", "Speed", "Acceleration", "Slope")
        for kind in ("min", "max", "avg")
    ),
    *("cumulativeDistance", "cumulativeHeight", "cumulativeTime"),
)


def moved(
    last: Motion, longitude: float, latitude: float, z: float, time: int, unit_metres: float, z_metres: float
) -> Motion:
    """A track's figures after one more report."""
    ends = np.array([[last.longitude], [last.latitude], [longitude], [latitude]])
    azimuth, metres = (each.item() for each in inverse(*ends))
    distance, timespan = metres / unit_metres, float(time - last.time) / SECOND
    speed = distance / timespan * HOUR if timespan > 0 else nan
    acceleration = (speed - last.speed) / timespan * HOUR if timespan > 0 else nan
    height = z - last.z
    slope = height * z_metres / metres if metres else nan
    has_height, accelerates, has_slope = not isnan(height), not isnan(acceleration), not isnan(slope)
    # `min` and `max` keep their first argument when the second is NaN.
    return Motion(
        longitude,
        latitude,
        z,
        time,
        last.longitude,
        last.latitude,
        last.steps + 1,
        distance,
        height,
        timespan,
        speed,
        compass(azimuth) if metres else nan,
        slope,
        min(last.minTimespan, timespan),
        max(last.maxTimespan, timespan),
        min(last.minDistance, distance),
        max(last.maxDistance, distance),
        min(last.minHeight, height),
        max(last.maxHeight, height),
        min(last.minSpeed, speed),
        max(last.maxSpeed, speed),
        min(last.minAcceleration, acceleration),
        max(last.maxAcceleration, acceleration),
        min(last.minSlope, slope),
        max(last.maxSlope, slope),
        last.heights + has_height,
        last.accelerations + accelerates,
        last.slopes + has_slope,
        last.sumHeight + (height if has_height else 0.0),
        last.sumAcceleration + (acceleration if accelerates else 0.0),
        last.sumSlope + (slope if has_slope else 0.0),
        last.cumulativeDistance + distance,
        last.cumulativeTime + timespan,
    )


def figures_of(motions: Any) -> dict[str, np.ndarray]:
    """The values of `FIGURES`, with NaN for null."""
    distance, time = motions["cumulativeDistance"], motions["cumulativeTime"]
    with np.errstate(divide="ignore", invalid="ignore"):
        derived = {
            "avgTimespan": time / motions["steps"],
            "avgDistance": distance / motions["steps"],
            "avgHeight": motions["sumHeight"] / motions["heights"],
            "avgSpeed": np.where(time > 0, distance / time * HOUR, nan),
            "avgAcceleration": motions["sumAcceleration"] / motions["accelerations"],
            "avgSlope": motions["sumSlope"] / motions["slopes"],
            "cumulativeHeight": np.where(motions["heights"] > 0, motions["sumHeight"], nan),
        }
    figures = {field: derived[field] if field in derived else motions[field] for field in FIGURES}
    return {
        field: np.where(is_endless, nan, values) if (is_endless := np.isinf(values)).any() else values
        for field, values in figures.items()
    }


def moved_all(states: list[Motion], positions: Positions, unit_metres: float, z_metres: float) -> Stepped:
    """`moved` for all the reports of a batch."""
    before = np.array(states, MOTION)
    latest = pd.Series(positions.time).groupby(positions.track).cummax().to_numpy()
    on_time = positions.time >= np.maximum(latest, before["time"][positions.track])
    track, longitude, latitude, z, time = (
        positions if on_time.all() else (each[on_time] for each in positions)
    )
    starts = np.flatnonzero(np.diff(track, prepend=-1))
    lasts, before = np.flatnonzero(np.diff(track, append=-1)), before[track[starts]]

    def last(field: str, values: np.ndarray) -> np.ndarray:
        earlier = np.roll(values, 1)
        earlier[starts] = before[field]
        return earlier

    now = {"longitude": longitude, "latitude": latitude, "z": z, "time": time}
    now |= {"from_longitude": last("longitude", longitude), "from_latitude": last("latitude", latitude)}
    azimuth, metres = inverse(now["from_longitude"], now["from_latitude"], longitude, latitude)
    # Unsigned, since two times may be further apart than a signed number of nanoseconds reaches.
    distance, timespan = metres / unit_metres, (time - last("time", time)).view(np.uint64) / SECOND
    with np.errstate(divide="ignore", invalid="ignore"):
        speed = np.where(timespan > 0, distance / timespan * HOUR, np.nan)
        acceleration = np.where(timespan > 0, (speed - last("speed", speed)) / timespan * HOUR, np.nan)
        height = z - last("z", z)
        slope = np.where(metres != 0, height * z_metres / metres, np.nan)
    now |= {"distance": distance, "height": height, "timespan": timespan, "speed": speed, "slope": slope}
    now["heading"] = np.where(metres != 0, compass(azimuth), np.nan)

    spans = list(zip(starts[lasts > starts].tolist(), (lasts[lasts > starts] + 1).tolist(), strict=True))

    def running(operation: np.ufunc, figures: dict[str, np.ndarray]) -> None:
        # In order and track by track, so that sums round as they do one event at a time.
        table = np.array(list(figures.values()))
        table[:, starts] = operation([before[field] for field in figures], table[:, starts])
        for start, stop in spans:
            operation.accumulate(table[:, start:stop], axis=1, out=table[:, start:stop])
        now.update(zip(figures, table, strict=True))

    sparse = {"Height": height, "Acceleration": acceleration, "Slope": slope}
    for name in [name for name, values in sparse.items() if np.isnan(values).all()]:  # As with no z.
        del sparse[name]
        for field in (f"min{name}", f"max{name}", f"sum{name}", f"{name.lower()}s"):
            now[field] = _for_each_row(before[field], lasts - starts + 1)
    measures = {"Timespan": timespan, "Distance": distance, "Speed": speed, **sparse}
    running(np.fmin, {f"min{name}": values for name, values in measures.items()})
    running(np.fmax, {f"max{name}": values for name, values in measures.items()})
    sums = {f"sum{name}": np.where(np.isnan(values), 0, values) for name, values in sparse.items()}
    running(np.add, sums | {"cumulativeDistance": distance, "cumulativeTime": timespan})
    counts = {f"{name.lower()}s": ~np.isnan(values) for name, values in sparse.items()}
    running(np.add, counts | {"steps": np.ones(len(time), np.int64)})

    after = zip(*(now[field][lasts].tolist() for field in Motion._fields), strict=True)
    for own, state in zip(track[lasts].tolist(), after, strict=True):
        states[own] = Motion(*state)
    return Stepped(states, on_time, now)


def _for_each_row(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Each track's value for each of its rows. One that they all share takes no memory."""
    is_shared = len(values) and (values == values[0]).all()
    return np.broadcast_to(values[0], rows.sum()) if is_shared else np.repeat(values, rows)
