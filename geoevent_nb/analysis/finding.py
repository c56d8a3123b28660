"""What `lint` gives: each Finding, and what it could not check."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, get_args

import pandas as pd

from ..model.errors import GeoEventError
from ..runners.stepping.playback import Playback
from ..runners.timeline import Timeline
from ..service.chain import graph_of
from ..service.service import rebuilt
from .bookmark import Bookmark, Bookmarked
from .compare import Comparison, comparison
from .differences import by_output
from .edits import Fix
from .fault import Fault, Severity
from .fixing import FixFinder
from .harm import Kind
from .positions import united
from .rules import RULES
from .stress.choosing import TRY_STRESS, remembers_events
from .trial import Trial
from .uncut import UncutFrame
from .words import with_asides

EVERY_CODE = "*"
_OUTPUTS_TOLD_APART = 3


class HarmedEvent(NamedTuple):
    """One row that a finding counts, in words that name no track but its own."""

    position: int
    clock: int
    track: str | None
    node: str
    output: str | None  # None where it is counted at the node.
    kind: Kind
    fields: tuple[str, ...]
    title: str  # "This exit loses its name"
    what: str  # "Its county is null, and should be Kings."
    cause: str  # "'Filter' hid this track's 16 earlier events from 'GeoTagger'."


class Finding(Bookmarked):
    """One fault at one node. `lint` makes them, and `Stepper(finding)` opens on the first of its events.

    Attributes
    ----------
    code : str
        The kind of fault, such as `"starved-enter-exit"`.
    node : str
        The name of the node where it shows.
    severity : {"cannot run", "wrong results", "in the feed", "cost"}
        How bad it is.
    message : str
        What is wrong and how often, why, and what to do.
    positions : list of int
        The input events that it affects, counted from 0.
    fixed : chain, Service or None
        The whole service with the edits that the message names, or None if no edit was seen to work. Its `repr` is
        Python that can be pasted into a cell.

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

    def __init__(
        self, code: str, node: str, fault: Fault, trial: Trial, service: Any, feeds: tuple[Any, ...]
    ) -> None:
        self.code, self.node, self.service, self.feeds = code, node, service, feeds
        self.severity: Severity = fault.severity or RULES[code].severity
        self.harm, self.cause, self.example = fault.harm, fault.cause, fault.example
        self.culprits = [node] if fault.culprits is None else list(fault.culprits)  # None at all is the feed.
        self._fault, self._trial = fault, trial
        self._finder = FixFinder(trial, node, fault, self._is_in)

    @cached_property
    def positions(self) -> list[int]:
        return self.harm.affected.tolist()

    @cached_property
    def label(self) -> str:
        """The harmed rows, counted, with no full stop. It is empty if there are none."""
        outputs = self.harm.harmed_outputs
        if not outputs or len(self._trial.graph.outputs) == 1:
            return self.harm.label()
        if len(outputs) > _OUTPUTS_TOLD_APART:
            return f"In {len(outputs)} outputs, {self.harm.label()}"
        return "In " + "; in ".join(f"{each!r}, {self.harm.in_output(each).label()}" for each in outputs)

    @cached_property
    def fix(self) -> Fix | None:
        """The edits behind `fixed`. They are tried when first asked for."""
        return self._finder.best()

    @cached_property
    def fixed(self) -> Any:
        return self.fix and rebuilt(self.fix.graph, self.service)

    @property
    def advice(self) -> str:
        """The fix in words, or else what to decide."""
        if self.fix is None:
            return self._fault.decide or self._finder.obstacle or "No edit that was tried ends it."
        return with_asides(
            self.fix.words, self._fault.caveat, "" if self.fix.is_tried else "this fix is untried"
        )

    @property
    def message(self) -> str:
        return " ".join(
            filter(
                None, [self.label and f"{self.label}.", with_asides(self.cause, self.example), self.advice]
            )
        )

    @property
    def is_fault(self) -> bool:
        """Whether the service is wrong. Otherwise the finding is about the feed, or about cost."""
        return self.severity in ("cannot run", "wrong results")

    @property
    def fails_a_build(self) -> bool:
        return self.is_fault or not RULES[self.code].is_general

    @property
    def rank(self) -> tuple[int, int]:
        """A key to sort by. The least is the worst."""
        return get_args(Severity).index(self.severity), -len(self.harm)

    @property
    def is_playable(self) -> bool:
        """Whether the service and its fix can both be replayed to their ends."""
        return self._trial.is_played and self._trial.stop is None and self.fix is not None

    @cached_property
    def changes(self) -> Comparison | None:
        """What the fix changes: `compare(service, finding.fixed, *feeds)`.

        An event that the service loses is `extra` here, and one that it should not send is `missing`.

        Returns
        -------
        Comparison or None
            None with no fix, no feed, or a service that cannot be played.
        """
        if not self.is_playable:
            return None
        outputs = by_output(self._trial.playback, Playback(self.fixed, self._trial.timeline))
        return comparison(outputs, self.service, self.fixed, self.feeds)

    def at(self, position: int) -> list[HarmedEvent]:
        """The rows that it counts for the input event at one position."""
        rows, explain = list(self.harm.rows_at(position)), self._fault.explain
        cause = (explain(position) if rows and explain else "") or self.cause
        return [HarmedEvent(position, row.clock, row.track, self.node, *row[2:], cause) for row in rows]

    def _is_in(self, trial: Trial) -> bool:
        return RULES[self.code].check(trial, self.node, trial.graph.nodes[self.node]) is not None

    def __repr__(self) -> str:
        return f"<Finding {self.code} at {self.node}: {self.message}>"

    def bookmark(self) -> Bookmark:
        return Bookmark(self.service, self.feeds, self.positions, self.node)

    def _repr_html_(self) -> str:
        from ..views.results.findings import finding_html

        return finding_html(self)


class NotChecked(NamedTuple):
    code: str
    node: str
    reason: str

    @property
    def fails_a_strict_build(self) -> bool:
        return self.code == EVERY_CODE or not RULES[self.code].is_general


class Findings(list[Finding], Bookmarked):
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
        timeline: Timeline | None = None,
        find_fix: Callable[[Findings], Fix | None] | None = None,
    ) -> None:
        super().__init__(findings)
        self.not_checked, self.ignored = list(unchecked), ignored
        self.service, self.feeds, self.timeline = service, feeds, timeline
        self.stop = stop  # What a placeholder said when an event reached it.
        self._find_fix = find_fix

    @cached_property
    def fix(self) -> Fix | None:
        """The edits behind `fixed`, in order."""
        return self._find_fix(self) if self._find_fix else None

    @cached_property
    def fixed(self) -> Any:
        """The service with every fix applied in turn. It is worked out when first asked for.

        One fix can cure or uncover another finding, so the service is checked again after each.

        Returns
        -------
        chain, Service or None
            None if no finding has a fix.

        Examples
        --------
        >>> import geoevent_nb as ge
        >>> ships, counties = ge.datasets.harbor(), ge.datasets.counties()
        >>> exits = ge.GeoTagger(counties, "exit") | ge.Filter("geotags IS NOT NULL")
        >>> ge.lint(ge.EveryNth(2) | exits, ships).fixed
        ge.GeoTagger(counties, 'exit') | ge.Filter('geotags IS NOT NULL')
        """
        return self.fix and rebuilt(self.fix.graph, self.service)

    @property
    def unchecked(self) -> pd.DataFrame:
        """What could not be checked, for want of a feed, behind a placeholder, or because no event got there.

        Returns
        -------
        DataFrame
            `code`, `node` and `reason`. A placeholder's code is `"*"`. `node` may also name an empty output.
        """
        return UncutFrame(self.not_checked, columns=list(NotChecked._fields), dtype=object)

    def save(self, path: str | os.PathLike[str], *, fields: Sequence[str] | str = ()) -> None:
        """Write the findings as one HTML page, which needs no Python and no network.

        It has the service's diagram, each finding with a stepper on up to three affected tracks, and one list of what
        to change in GeoEvent Manager. It holds only the fields and settings that `Stepper.save` does, and says so.

        Parameters
        ----------
        path : str or Path
            The file to write, whose name ends in ``.html``. One that is there is replaced.
        fields : list of str, optional
            More fields to hold.
        """
        from ..views.results.saved_report import save_report

        save_report(path, getattr(self.service, "name", None), [self], {}, fields)

    def worst_first(self) -> list[tuple[int, Finding]]:
        """Each with its place in the list."""
        return sorted(enumerate(self), key=lambda pair: pair[1].rank)

    def by_reason(self) -> dict[str, dict[str, list[str]]]:
        """For each reason that something was not checked, the codes at each node."""
        reasons: dict[str, dict[str, list[str]]] = {}
        for code, node, reason in self.not_checked:
            reasons.setdefault(reason, {}).setdefault(node, []).append(
                "any code" if code == EVERY_CODE else code
            )
        return reasons

    def bookmark(self) -> Bookmark:
        if not self:
            return Bookmark(None, (), [], None)
        positions = united(finding.harm.affected for finding in self)
        return self[0].bookmark()._replace(positions=positions.tolist())

    @property
    def remembers(self) -> bool:
        """Whether the service has anything that a restart or a late event could upset."""
        return self.service is not None and any(map(remembers_events, graph_of(self.service).nodes.values()))

    def __repr__(self) -> str:
        lines = [f"Not checked: {', '.join(nodes)}. {reason}" for reason, nodes in self.by_reason().items()]
        return "\n".join([super().__repr__(), *lines, *[TRY_STRESS] * self.remembers])

    def _repr_html_(self) -> str:
        from ..views.results.findings import findings_html

        return findings_html(self)
