"""What `lint` gives: each Finding, and what it could not check."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np
import pandas as pd

from ..model.errors import GeoEventError
from .bookmark import Bookmark
from .compare import Comparison, compare, comparison
from .differences import Differences
from .positions import united
from .uncut import UncutFrame

Severity: TypeAlias = Literal["cannot run", "wrong results", "in the feed", "cost"]  # The worst first.
EVERY_CODE = "*"


@dataclass(frozen=True, eq=False)
class Finding:
    """One pitfall at one node. `lint` makes them, and `Stepper(finding)` opens on the first of its events.

    Attributes
    ----------
    code : str
        The kind of pitfall, such as `"starved-enter-exit"`.
    node : str
        The name of the node where it shows.
    message : str
        The cause, the harm on this feed, and what to do.
    positions : list of int
        The input events that it affects, counted from 0.
    fixed : chain, Service or None
        The whole service with this one finding fixed. Its `repr` is Python that can be pasted into a cell.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> ships, counties = ge.datasets.harbor(), ge.datasets.counties()
    >>> wrong = ge.Filter(ge.spatial("exit", counties)) | ge.GeoTagger(counties, "exit")
    >>> finding = ge.lint(wrong, ships)[0]
    >>> finding.fixed
    ge.GeoTagger(counties, 'exit') | ge.Filter('geotags IS NOT NULL')
    >>> len(finding.changes), ge.lint(wrong)[0].changes
    (39, None)
    """

    code: str
    node: str
    message: str
    positions: list[int]
    fixed: Any
    _service: Any = field(repr=False)
    _feeds: tuple[Any, ...] = field(repr=False)
    _severity: Severity = "wrong results"
    _culprits: Sequence[str] = ()  # The nodes that cause it.
    _cause: str = ""  # This and the next two make up the message.
    _harm_in_words: str = ""
    _advice: str = ""
    _harm: int = 0  # The wrong output events or, where those cannot be counted, the input events affected.
    _is_playable: bool = False
    _differences: Sequence[Differences] | None = None  # Where the message needed them.

    @cached_property
    def changes(self) -> Comparison | None:
        """What the fix changes: `compare(service, finding.fixed, *feeds)`.

        The message's counts of wrong events come from it. An event that the service loses is `extra` here, and one
        that it should not send is `missing`.

        Returns
        -------
        Comparison or None
            None with no fix, no feed, or a service that cannot be played.
        """
        if self.fixed is None or not self._is_playable:
            return None
        if self._differences is None:
            return compare(self._service, self.fixed, *self._feeds)
        return comparison(self._differences, self._service, self.fixed, self._feeds)

    def __repr__(self) -> str:
        return f"<Finding {self.code} at {self.node}: {self.message}>"

    def _rank(self) -> tuple[int, int]:
        """The least is the worst."""
        return get_args(Severity).index(self._severity), -self._harm

    def _bookmarked(self) -> Bookmark:
        return Bookmark(self._service, self._feeds, self.positions, self.node)

    def _repr_html_(self) -> str:
        from ..views.results.findings import finding_html

        return finding_html(self)


class NotChecked(NamedTuple):
    code: str
    node: str
    reason: str


class Findings(list[Finding]):
    """What `lint` gives: a list of findings, which a notebook shows as a report with the worst first.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> findings = ge.lint(ge.Filter("status = 'Late'"))
    >>> len(findings), findings.unchecked.values.tolist()
    (0, [['dead-branch', 'Filter', 'No feed was given.']])
    """

    def __init__(
        self,
        findings: Iterable[Finding] = (),
        *,
        unchecked: Iterable[NotChecked] = (),
        service: Any = None,
        feeds: tuple[Any, ...] = (),
        ignored: Sequence[str] = (),
        stop: GeoEventError | None = None,
    ) -> None:
        super().__init__(findings)
        self._unchecked, self._ignored = list(unchecked), ignored
        self._service, self._feeds = service, feeds
        self._stop = stop  # What a placeholder said when an event reached it.

    @property
    def unchecked(self) -> pd.DataFrame:
        """What could not be checked, for want of a feed, behind a placeholder, or because no event got there.

        Returns
        -------
        DataFrame
            `code`, `node` and `reason`. A placeholder's code is `"*"`. `node` may also name an empty output.
        """
        return UncutFrame(self._unchecked, columns=list(NotChecked._fields), dtype=object)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the findings as one HTML page, which needs no Python and no network.

        It has the service's diagram and, for each finding, its harm, a stepper on up to three affected tracks, what to
        change in GeoEvent Manager, and the fix. It holds those tracks' events with every field, and says so.

        Parameters
        ----------
        path : str or Path
            The file to write. One that is there is replaced.
        """
        from ..views.results.saved_report import save_report

        save_report(path, getattr(self._service, "name", None), [self], {})

    def _worst_first(self) -> list[tuple[int, Finding]]:
        """Each with its place in the list."""
        return sorted(enumerate(self), key=lambda pair: pair[1]._rank())

    def _by_reason(self) -> dict[str, dict[str, list[str]]]:
        """For each reason that something was not checked, the codes at each node."""
        reasons: dict[str, dict[str, list[str]]] = {}
        for code, node, reason in self._unchecked:
            reasons.setdefault(reason, {}).setdefault(node, []).append(
                "any code" if code == EVERY_CODE else code
            )
        return reasons

    def _bookmarked(self) -> Bookmark:
        if not self:
            return Bookmark(None, (), [], None)
        positions = united(np.asarray(finding.positions, np.int64) for finding in self)
        return self[0]._bookmarked()._replace(positions=positions.tolist())

    def __repr__(self) -> str:
        lines = [f"Not checked: {', '.join(nodes)}. {reason}" for reason, nodes in self._by_reason().items()]
        return "\n".join([super().__repr__(), *lines])

    def _repr_html_(self) -> str:
        from ..views.results.findings import findings_html

        return findings_html(self)
