"""Fault: what a rule reports. `lint` makes a `Finding` of it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np

from .edits import Edit
from .harm import Harm
from .trial import Trial

Severity: TypeAlias = Literal["cannot run", "wrong results", "in the feed", "cost"]  # The worst first.
Candidate: TypeAlias = Sequence[Edit]


@dataclass(frozen=True)
class Fault:
    """Something wrong at one node, with the rows that it costs and the edits that might end it.

    Only `example` and `explain` may name a track or a value of the feed, since a saved page shows the rest to all.
    """

    cause: str  # Why, as one sentence.
    harm: Harm = field(default_factory=Harm)
    decide: str = ""  # What to do or decide if no candidate passes.
    example: str = ""  # It goes in brackets after the cause, as `caveat` does after the fix.
    explain: Callable[[int], str] | None = None  # The cause for the event at one position.

    candidates: Iterable[
        Candidate
    ] = ()  # The likeliest first. A generator runs only when a fix is asked for.
    caveat: str = ""  # What else to know about a fix.
    # A fix must bring the harmed outputs nearer to this trial's, and leave the others as they are.
    truth: Trial | None = None
    excused: np.ndarray | None = None  # Positions whose own rows a fix may drop from those outputs.
    # Where no trial is the truth: whether a fix has done well. With neither, it must change no output.
    is_better: Callable[[Trial], bool] | None = None

    culprits: Sequence[str] | None = (
        None  # The nodes that cause it: by default its own, and none for the feed.
    )
    severity: Severity | None = None  # Where it is not the rule's.
    is_shared: bool = False  # It is about the feed or the fences, so it is told at the first node only.
