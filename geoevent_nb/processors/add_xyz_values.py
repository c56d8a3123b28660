"""AddXYZValues: a point's coordinates as fields."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import shapely

from ..geometry.earth import filled
from ..model.batch import Batch
from ..model.definition import Definition
from ..model.errors import InputError
from ..model.event import Event, new_event, plain
from ..model.fields import DOUBLE
from ..model.options import text
from ..service.built_in import BuiltIn
from ..service.form import Form, Parameter, new_definition
from ..service.traits import Outcome, Traits
from .shared.places import LocationReader

NO_POINT = Outcome("null", "no point")


class _CoordinatesPlan(NamedTuple):
    source: LocationReader
    output: Definition


class AddXYZValues(BuiltIn):
    """Put a point's coordinates, in its own CRS, in three fields. They are null for any other geometry.

    Parameters
    ----------
    x, y, z : str, default "x", "y" and "z"
        The fields to write (X-Field, Y-Field, Z-Field). With no height, `z` is 0.
    geometry : str, default "GEOMETRY"
        The field or tag to read (Geometry Field).
    definition : str, optional
        The name of the definition that it sends (New GeoEvent Definition Name).
    name : str, optional
        The node's name in a service.

    Examples
    --------
    >>> import geoevent_nb as ge, shapely
    >>> (sent,) = ge.AddXYZValues().process({"geometry": shapely.Point(10, 50)})
    >>> sent["x"], sent["y"], sent["z"]
    (10.0, 50.0, 0.0)
    """

    def __init__(
        self,
        *,
        x: str = "x",
        y: str = "y",
        z: str = "z",
        geometry: str = "GEOMETRY",
        definition: str | None = None,
        name: str | None = None,
    ) -> None:
        self._fields = (text(x, "x"), text(y, "y"), text(z, "z"))
        if len(set(self._fields)) < 3:
            raise InputError(f"x, y and z must be three different fields, not {x!r}, {y!r} and {z!r}.")
        self._geometry = text(geometry, "geometry")
        self.output_name = None if definition is None else text(definition, "definition")
        self.traits = Traits(reads=(geometry,), writes=self._fields, managed=True)

    def prepare(self, definition: Definition) -> _CoordinatesPlan:
        for field in set(self._fields) & set(definition.tags.values()):
            raise InputError(
                f"A coordinate would overwrite the tagged field {field!r}. Give it another name."
            )
        output = definition.derive(self.output_name, put=dict.fromkeys(self._fields, DOUBLE))
        return _CoordinatesPlan(LocationReader(self._geometry, definition), output)

    def handle(self, event: Event) -> Iterator[Event]:
        plan = self.plan(event.definition)
        values = {
            field: plain(column[0]) for field, column in self._coordinates(plan.source.of(event)).items()
        }
        if values[self._fields[0]] is None:
            self.count(NO_POINT, lambda: f"{', '.join(values)} are null: {self._geometry} is not a point")
        else:
            self.say(lambda: "added " + ", ".join(f"{field} = {value}" for field, value in values.items()))
        yield new_event(event.field_values | values, plan.output, event.clock)

    def _coordinates(self, shapes: np.ndarray) -> dict[str, np.ndarray]:
        points = filled(shapes)
        x, y, z = shapely.get_x(points), shapely.get_y(points), shapely.get_z(points)
        return dict(zip(self._fields, (x, y, np.where(np.isnan(z) & ~np.isnan(x), 0.0, z)), strict=True))

    def handle_batch(self, batch: Batch) -> Batch:
        plan = self.plan(batch.definition)
        columns = self._coordinates(plan.source.column(batch))
        self.count_rows(NO_POINT, batch, np.isnan(columns[self._fields[0]]))
        return batch.derive(plan.output, columns)

    form = Form(
        "Add XYZ Values",
        Parameter("Geometry Field", "geofield|inputGeometryField", "geometry", default="GEOMETRY"),
        *(Parameter(f"{axis.upper()}-Field", f"{axis}field", axis, default=axis) for axis in "xyz"),
        new_definition("gedName"),
        exported_as="AddXYZValues|AddXYZ",
    )

    def caption(self) -> str:
        return ", ".join(self._fields)
