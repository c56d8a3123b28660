"""What the rules about a joiner have in common: the keys that each side brought."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..runners.rows import Keys
from ..service.node import Node
from .harm import Terms
from .trial import Trial, Unchecked
from .wiring import is_joiner


class JoinSides(NamedTuple):
    """Each array has an entry for each event with a key that reached a joiner, but for `counts` and `meets`."""

    names: tuple[str, ...]
    positions: np.ndarray
    clock: np.ndarray
    keys: Keys
    side: np.ndarray  # 0 or 1.
    counts: list[np.ndarray]  # For each side, how many events each key has.
    meets: np.ndarray  # For each key, whether both sides bring it.


def sides_of(trial: Trial, name: str, node: Node) -> JoinSides | None:
    """None unless the node is a joiner."""
    if not is_joiner(node):
        return None
    trial.require_events(name)

    def work() -> JoinSides:
        received, names = trial.received(name), node.traits.expects
        keys = received.keys(node.traits.key_field)
        rows = np.flatnonzero(keys.codes >= 0)
        side = received.gather(lambda batch: np.full(len(batch), batch.definition.name == names[1]))[rows]
        codes = keys.codes[rows]
        counts = [np.bincount(codes[side == each], minlength=len(keys.names)) for each in (False, True)]
        meets = (counts[0] > 0) & (counts[1] > 0)
        return JoinSides(
            names,
            received.positions[rows],
            received.clock[rows],
            Keys(codes, keys.names),
            side,
            counts,
            meets,
        )

    sides = trial.once(("sides", name), work)
    if not len(sides.positions):
        raise Unchecked("No event that reached it has a key.")
    return sides


def join_terms(total: int) -> Terms:
    return Terms("join", {"lost": "never [fires|fire]"}, total)


def feed_names(trial: Trial) -> tuple[str, ...]:
    return tuple(dict.fromkeys(definition.name for definition in trial.timeline.definitions))
