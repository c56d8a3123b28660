"""Viewport: a piece of the Web Mercator map, worked out with no browser."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

_TILE, _CLOSEST, _POLE = 256, 17, 85.0


@dataclass(frozen=True)
class Viewport:
    longitude: float
    latitude: float
    zoom: float
    width: int
    height: int

    @classmethod
    def around(cls, places: np.ndarray, width: int, height: int, margin: float = 0.85) -> Viewport:
        flat = flattened(places[np.isfinite(places).all(axis=1)])
        if not len(flat):
            return cls(0.0, 20.0, 1, width, height)
        low, high = flat.min(axis=0), flat.max(axis=0)
        pixels_a_degree = min(np.array([width, height]) * margin / np.maximum(high - low, 1e-9))
        zoom = math.floor(4 * math.log2(pixels_a_degree * 360 / _TILE)) / 4
        longitude, northing = ((low + high) / 2).tolist()
        return cls(longitude, latitude_of(northing), min(max(zoom, 0), _CLOSEST), width, height)

    @property
    def degrees_a_pixel(self) -> float:
        """Of longitude."""
        return float(360 / _TILE / 2**self.zoom)

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        across, up = self.width / 2 * self.degrees_a_pixel, self.height / 2 * self.degrees_a_pixel
        x, y = self._centre.tolist()
        return x - across, latitude_of(y - up), x + across, latitude_of(y + up)

    def pixels(self, places: np.ndarray) -> np.ndarray:
        """From the top left."""
        offsets = (flattened(places) - self._centre) / self.degrees_a_pixel
        return np.asarray(offsets * (1, -1) + np.array([self.width, self.height]) / 2)

    def holds(self, places: np.ndarray, margin: float = 0) -> np.ndarray:
        """For each place, whether it is at least this many pixels inside."""
        pixels = self.pixels(places)
        return np.asarray(
            ((pixels > margin) & (pixels < (self.width - margin, self.height - margin))).all(axis=1)
        )

    @property
    def data(self) -> dict[str, float]:
        return {"longitude": self.longitude, "latitude": self.latitude, "zoom": self.zoom}

    @property
    def _centre(self) -> np.ndarray:
        return np.asarray(flattened(np.array([[self.longitude, self.latitude]]))[0])


def map_size(sides: int) -> tuple[int, int]:
    """As stepper.css lays a map out in a cell of 880 px, until a browser says."""
    return 432, 284 if sides == 1 else 148


def flattened(places: np.ndarray) -> np.ndarray:
    """Degrees as Web Mercator, in which the world is 360 wide and high."""
    latitudes = np.radians(np.clip(places[:, 1], -_POLE, _POLE))
    return np.column_stack([places[:, 0], np.degrees(np.arcsinh(np.tan(latitudes)))])


def latitude_of(northing: float) -> float:
    return math.degrees(math.atan(math.sinh(math.radians(northing))))
