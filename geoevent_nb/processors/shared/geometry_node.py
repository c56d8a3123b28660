"""The base of the processors that make a new geometry from an event's own."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import shapely
from pyproj import CRS

from ...expressions.reads import names_in
from ...geofences.synced.history import FencesByRow
from ...geometry.earth import is_on_earth, is_placed
from ...geometry.units import linear_unit
from ...model.batch import Batch
from ...model.columns import from_python
from ...model.definition import Definition
from ...model.errors import InputError
from ...model.event import Event, new_event
from ...model.fields import GEOMETRY, UNKNOWN, geometry_type
from ...model.options import flag, text
from ...service.built_in import BuiltIn
from ...service.form import TEXT, YES_NO, Branch, Form, Parameter, Sheet, Switch, ValueFormat, new_definition
from ...service.traits import Outcome, Traits
from .places import LocationReader, Number, Spot, show_spot

NO_GEOMETRY = Outcome("null", "no geometry")
BAD_NUMBER = Outcome("null", "null or out of range")
NO_RESULT = Outcome("null", "no result")
_OUTCOMES = (None, NO_GEOMETRY, BAD_NUMBER, NO_RESULT)
_ROWS_AT_ONCE = 8192  # A circle has a hundred vertices, and each is in several arrays on its way.


GEOMETRY_FIELD = Parameter("Geometry Field", "inputGeometryField", "geometry", default="GEOMETRY")
RESULT_FIELD = Switch(
    "Replace Geometry",
    "replaceGeometry",
    lambda settings: "Yes" if settings["field"] is None else "No",
    [
        Branch("Yes"),
        Branch(
            "No",
            [
                Parameter("New Geometry Field Name", "outputGeometryField", "field"),
                Parameter(
                    "Tag the New Geometry Field as Geometry",
                    "outputGeometryFieldTagged",
                    "tag_as_geometry",
                    YES_NO,
                    "No",
                ),
                new_definition(),
            ],
        ),
    ],
)
UNIT = ValueFormat(lambda unit: linear_unit(unit).label.title(), TEXT.read)


def geometry_form(title: str, *parts: Parameter | Switch) -> Form:
    """The form of a processor that reads one geometry and writes one, with any boxes of its own."""
    return Form(title, GEOMETRY_FIELD, RESULT_FIELD, *parts)


class GeometryPlan(NamedTuple):
    """Where one input definition keeps the geometry and the numbers, and where the result goes."""

    source: LocationReader
    numbers: tuple[Number, ...]
    field: str
    output: Definition


class ShapeRows(NamedTuple):
    """Events that have a geometry and usable numbers."""

    shapes: np.ndarray
    crs: CRS | None
    clock: np.ndarray
    numbers: Sequence[np.ndarray]
    synced: tuple[FencesByRow, np.ndarray] | None = (
        None  # For fences from a feed: those, and each row's number there.
    )


class Amount(NamedTuple):
    """A setting that may differ from event to event, and must be above `low` and at most `high`."""

    option: str
    source: float | str
    low: float
    high: float

    def allows(self, values: np.ndarray) -> np.ndarray:
        return (self.low < values) & (values <= self.high)


class GeometryNode(BuiltIn):
    """The base of the processors that make a new geometry. A subclass writes `_make`, on arrays, for both paths."""

    form: ClassVar[Form]
    _result: ClassVar[str]  # What it makes, for explanations.
    _why_none: ClassVar[str] = "the result is empty"
    _amounts: tuple[Amount, ...] = ()

    def __init__(
        self,
        *,
        geometry: str = "GEOMETRY",
        field: str | None = None,
        tag_as_geometry: bool = False,
        definition: str | None = None,
        name: str | None = None,
    ) -> None:
        self._write_to(text(geometry, "geometry"), field, tag_as_geometry, definition)

    def _write_to(
        self, geometry: Spot, field: str | None, tag_as_geometry: bool, definition: str | None
    ) -> None:
        self._geometry = geometry
        self._field = None if field is None else text(field, "field")
        self._tag = flag(tag_as_geometry, "tag_as_geometry")
        self.output_name = None if definition is None else text(definition, "definition")
        target = field or (geometry if isinstance(geometry, str) else "GEOMETRY")
        may_tag = tag_as_geometry or geometry != "GEOMETRY"  # It tags its result if nothing has the tag.
        self.traits = Traits(
            reads=names_in(geometry, *(amount.source for amount in self._amounts)),
            writes=(target, "GEOMETRY") if may_tag else (target,),
            managed=True if definition or field not in (None, geometry) else None,
            needs_tags=("GEOMETRY",) if geometry == "GEOMETRY" else (),
        )

    def _make(self, rows: ShapeRows) -> np.ndarray:
        """A geometry for each row, or None or an empty one where there is no result."""
        raise NotImplementedError

    def _crs_made(self, crs: CRS | None) -> CRS | None:
        return crs

    def _source_in(self, definition: Definition) -> LocationReader:
        return LocationReader(self._geometry, definition)

    def prepare(self, definition: Definition) -> GeometryPlan:
        source = self._source_in(definition)
        numbers = tuple(Number(amount.source, definition) for amount in self._amounts)
        field = self._field or source.field or definition.tags.get("GEOMETRY", "geometry")
        field = definition.find(field) or field
        before, made = definition.fields.get(field, UNKNOWN), geometry_type(self._crs_made(source.crs))
        if before not in (GEOMETRY, UNKNOWN):
            raise InputError(
                f"The {self._result} would overwrite the {before} field {field!r}. Give another field=."
            )
        tagged = self._tag or "GEOMETRY" not in definition.tags
        output = definition.derive(
            self.output_name, put={field: made}, tags={"GEOMETRY": field} if tagged else None
        )
        # With no new field the server makes no new definition.
        if _outline(output) == _outline(definition):
            output = definition.replaced(fields=output.fields)
        return GeometryPlan(source, numbers, field, output)

    def handle(self, event: Event) -> Iterator[Event]:
        plan = self.plan(event.definition)
        shapes, numbers = plan.source.of(event), [number.of(event) for number in plan.numbers]
        synced = map(FencesByRow.unchanging, self.synced_fences(event).values())
        rows = ShapeRows(shapes, plan.source.crs, np.array([event.clock]), numbers)
        made, verdicts = self._work(rows, *synced)
        if outcome := _OUTCOMES[verdicts[0]]:
            self.count(outcome, lambda: f"{plan.field} is null: {self._why(outcome, numbers)}")
        else:
            self.say(
                lambda: (
                    f"{plan.field} is now the {self._result} of its {_kind(shapes[0])}: a {_kind(made[0])}"
                )
            )
        yield new_event(event.field_values | {plan.field: made[0]}, plan.output, event.clock)

    def _work(self, rows: ShapeRows, synced: FencesByRow | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The geometries, and for each its place in `_OUTCOMES`."""
        placed = is_on_earth(rows.shapes, rows.crs)
        usable = placed.copy()
        for amount, values in zip(self._amounts, rows.numbers, strict=True):
            usable &= amount.allows(values)
        made, chosen = np.full(len(usable), None, object), np.flatnonzero(usable)
        for start in range(0, len(chosen), _ROWS_AT_ONCE):
            part = chosen[start : start + _ROWS_AT_ONCE]
            made[part] = self._make(
                ShapeRows(
                    rows.shapes[part],
                    rows.crs,
                    rows.clock[part],
                    [n[part] for n in rows.numbers],
                    None if synced is None else (synced, part),
                )
            )
        filled = is_placed(made)
        made[~filled] = None
        return made, np.where(placed, np.where(usable, np.where(filled, 0, 3), 2), 1)

    def _why(self, outcome: Outcome, numbers: Sequence[np.ndarray]) -> str:
        if outcome is NO_GEOMETRY:
            return f"{show_spot(self._geometry)} is null, empty or not on the Earth"
        for amount, (value,) in zip(self._amounts, numbers, strict=True):
            if not amount.allows(value):
                problem = "null" if np.isnan(value) else f"{value:g}, and must be {_allowed(amount)}"
                return f"its {amount.option} ({amount.source}) is {problem}"
        return self._why_none

    def handle_batch(self, batch: Batch) -> Batch:
        plan = self.plan(batch.definition)
        numbers = [number.column(batch) for number in plan.numbers]
        made, verdicts = self._work(
            ShapeRows(plan.source.column(batch), plan.source.crs, batch.clock, numbers),
            *self.synced_by_row(batch).values(),
        )
        for verdict, outcome in enumerate(_OUTCOMES):
            if outcome:
                self.count_rows(outcome, batch, verdicts == verdict)
        return batch.derive(plan.output, {plan.field: from_python(made, plan.output.fields[plan.field])})

    def sheet(self) -> Sheet:
        return self._filled({})

    def _filled(self, settings: Mapping[str, Any], cannot: Mapping[str, object] | None = None) -> Sheet:
        """The entry in the sheet, with a subclass's own settings and caveats."""
        field = self._field
        renames = (
            "When it replaces the geometry, the server keeps the definition. Rename it with a Field Mapper."
        )
        overwrites = (
            f"The server writes over the geometry that it reads, or to a new field, and {field} is neither."
        )
        is_taken = any(plan.field in source.fields for source, plan in self.planned())
        return self.form.fill(
            {**self.settings, **settings},
            cannot={
                renames: self.output_name and not field,
                overwrites: field and is_taken,
                **(cannot or {}),
            },
        )

    def caption(self) -> str:
        return self._result if self._field is None else f"{self._result} as {self._field}"


def amount(value: object, option: str, high: float, low: float = 0) -> Amount:
    """A number, checked now, or the name of a field or an expression, checked on each event."""
    if isinstance(value, str):
        return Amount(option, text(value, option).strip(), low, high)
    is_number = isinstance(value, int | float | np.number) and not isinstance(value, bool)
    given = Amount(option, float(value) if is_number else np.nan, low, high)  # type: ignore[arg-type]
    if not given.allows(np.array(given.source)):
        raise InputError(
            f"{option} must be a number {_allowed(given)}, a field or an expression, not {value!r}."
        )
    return given


def show_amount(amount: Amount) -> str:
    return amount.source if isinstance(amount.source, str) else f"{amount.source:.15g}"


def _outline(definition: Definition) -> tuple[object, ...]:
    return definition.name, definition.fields.keys(), definition.tags


def _allowed(amount: Amount) -> str:
    return f"above {amount.low:,.6g} and at most {amount.high:,.8g}"


def _kind(shape: shapely.Geometry) -> str:
    return str(shape.geom_type)
