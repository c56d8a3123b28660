"""Sets of input positions."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np


def united(parts: Iterable[np.ndarray]) -> np.ndarray:
    """Each position once, in order."""
    positions = np.concatenate([np.empty(0, np.int64), *parts])
    is_among = np.zeros(positions.max(initial=-1) + 1, bool)
    is_among[positions] = True
    return np.flatnonzero(is_among)
