"""The arithmetic of the motion calculator: one step of a track, and its running figures."""

from __future__ import annotations

from math import inf, nan
from typing import NamedTuple

import numpy as np

from ..model.clock import SECOND
from ._earth import GEOD, compass

HOUR = 3600


class Motion(NamedTuple):
    """A track at its latest fix. What cannot be known is NaN, and an extreme of nothing is infinite."""

    longitude: float
    latitude: float
    time: int
    from_longitude: float = nan
    from_latitude: float = nan
    steps: int = 0
    distance: float = nan
    timespan: float = nan
    speed: float = nan
    heading: float = nan
    minTimespan: float = inf
    maxTimespan: float = -inf
    minDistance: float = inf
    maxDistance: float = -inf
    minSpeed: float = inf
    maxSpeed: float = -inf
    minAcceleration: float = inf
    maxAcceleration: float = -inf
    accelerations: int = 0
    sumAcceleration: float = 0.0
    cumulativeDistance: float = 0.0
    cumulativeTime: float = 0.0


MOTION = np.dtype(
    [(field, "i8" if field in ("time", "steps", "accelerations") else "f8") for field in Motion._fields]
)

FIGURES = (
    *("distance", "timespan", "speed", "heading"),
    *(
        kind + what
        for what in ("Timespan", "Distance", "Speed", "Acceleration")
        for kind in ("min", "max", "avg")
    ),
    *("cumulativeDistance", "cumulativeTime"),
)


def moved(last: Motion, longitude: float, latitude: float, time: int, unit_metres: float) -> Motion:
    azimuth, _, metres = GEOD.inv(last.longitude, last.latitude, longitude, latitude)
    distance, timespan = metres / unit_metres, (time - last.time) / SECOND
    speed = distance / timespan * HOUR if timespan > 0 else nan
    acceleration = (speed - last.speed) / timespan * HOUR if timespan > 0 else nan
    accelerates = acceleration == acceleration
    # `min` and `max` keep their first argument when the second is NaN.
    return Motion(
        longitude,
        latitude,
        time,
        last.longitude,
        last.latitude,
        last.steps + 1,
        distance,
        timespan,
        speed,
        compass(azimuth) if metres else nan,
        min(last.minTimespan, timespan),
        max(last.maxTimespan, timespan),
        min(last.minDistance, distance),
        max(last.maxDistance, distance),
        min(last.minSpeed, speed),
        max(last.maxSpeed, speed),
        min(last.minAcceleration, acceleration),
        max(last.maxAcceleration, acceleration),
        last.accelerations + accelerates,
        last.sumAcceleration + (acceleration if accelerates else 0.0),
        last.cumulativeDistance + distance,
        last.cumulativeTime + timespan,
    )


def figures_of(motions: np.ndarray) -> dict[str, np.ndarray]:
    """The values of `FIGURES`, with NaN for null."""
    distance, time = motions["cumulativeDistance"], motions["cumulativeTime"]
    with np.errstate(divide="ignore", invalid="ignore"):
        averages = {
            "avgTimespan": time / motions["steps"],
            "avgDistance": distance / motions["steps"],
            "avgSpeed": np.where(time > 0, distance / time * HOUR, nan),
            "avgAcceleration": motions["sumAcceleration"] / motions["accelerations"],
        }
    figures = {field: averages[field] if field in averages else motions[field] for field in FIGURES}
    return {field: np.where(np.isfinite(values), values, nan) for field, values in figures.items()}
