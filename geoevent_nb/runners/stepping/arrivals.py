"""What came to a joiner, and what would have joined had its cache no bound."""

from __future__ import annotations

from functools import partial

import numpy as np

from ...processors.event_joiner.pairs import pair_without_evictions
from ...service.node import Node
from ...service.settings import settings_of
from ...service.traits import key_field
from ..rows import Keys, Rows


class Arrivals:
    """Those of its two definitions that have a key. `rows` are their numbers in all that it received."""

    def __init__(self, joiner: Node, received: Rows) -> None:
        self.names, self.settings = joiner.traits.expects, settings_of(joiner)
        keys = received.keys(partial(key_field, joiner))
        self.rows = np.flatnonzero(keys.codes >= 0)
        self.keys = Keys(keys.codes[self.rows], keys.names)
        is_second = received.gather(lambda batch: np.full(len(batch), batch.definition.name == self.names[1]))
        self.sides = is_second[self.rows].astype(np.int8)
        self.positions, self.clock = received.positions[self.rows], received.clock[self.rows]
        self.clears = bool(self.settings["clear_after_join"])
        pairing = pair_without_evictions(self.sides, self.keys.codes, len(keys.names), 0, self.clears)
        self.partner, self.replaces = pairing.partner, pairing.replaces
        # For each side, how many arrivals each key has.
        self.counts = [
            np.bincount(self.keys.codes[self.sides == side], minlength=len(keys.names)) for side in (0, 1)
        ]
        self.meets = (self.counts[0] > 0) & (self.counts[1] > 0)

    def partner_of(self, position: int) -> int | None:
        """The position of the event that this one would have joined."""
        at = self.positions.searchsorted(position)
        if at == len(self.positions) or self.positions[at] != position or self.partner[at] < 0:
            return None
        return int(self.positions[self.partner[at]])
