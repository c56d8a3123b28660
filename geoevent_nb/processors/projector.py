"""Projector: moves a geometry to another CRS."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from pyproj import CRS, Transformer
from pyproj.transformer import TransformerGroup

from ..geometry.earth import WGS84, crs_of, transformed, transformer
from ..model.definition import Definition
from ..model.errors import InputError
from ..model.options import text, whole_number
from ..service.form import NUMBER, WKID, Parameter, Sheet
from .shared.geometry_node import GeometryNode, GeometryPlan, ShapeRows, geometry_form


class Projector(GeometryNode):
    """Project the geometry to another CRS. Heights stay as they are, and what the CRS cannot show becomes null.

    Parameters
    ----------
    crs : int, str or pyproj.CRS
        A WKID, or anything that pyproj takes (Output Spatial Reference).
    transformation : int or pair of int, optional
        The WKID of the transformation between datums, or those of its two steps (Step 1 and Step 2 Geographic
        Transformation). Without it PROJ chooses.
    geometry : str, default "GEOMETRY"
        The field or tag to read (Geometry Field).
    field : str, optional
        A field for the result (New Geometry Field Name). Without it the result replaces the geometry.
    tag_as_geometry : bool, default False
        Move the GEOMETRY tag to `field` (Tag the New Geometry Field as Geometry).
    definition : str, optional
        The name of the definition that it sends (New GeoEvent Definition Name).
    name : str, optional
        The node's name in a service.

    Examples
    --------
    >>> import geoevent_nb as ge, shapely
    >>> (sent,) = ge.Projector(3857).process({"geometry": shapely.Point(1, 0, 7)})
    >>> [round(number) for number in sent["geometry"].coords[0]]
    [111319, 0, 7]
    """

    _result = "projection"
    _why_none = "it lies outside what the new CRS can show"

    def __init__(
        self,
        crs: Any,
        *,
        transformation: int | Sequence[int] | None = None,
        geometry: str = "GEOMETRY",
        field: str | None = None,
        tag_as_geometry: bool = False,
        definition: str | None = None,
        name: str | None = None,
    ) -> None:
        self._crs = crs_of(crs, "crs")
        steps = transformation if isinstance(transformation, list | tuple) else [transformation]
        self._steps = tuple(whole_number(step, "transformation") for step in steps if step is not None)
        self._write_to(text(geometry, "geometry"), field, tag_as_geometry, definition)

    def _crs_made(self, crs: CRS | None) -> CRS | None:
        return self._crs

    def prepare(self, definition: Definition) -> GeometryPlan:
        plan = super().prepare(definition)
        # So that a transformation that does not fit is refused before any event.
        self._way_from(plan.source.crs)
        return plan

    def _make(self, rows: ShapeRows) -> np.ndarray:
        return transformed(rows.shapes, self._way_from(rows.crs))

    def _way_from(self, crs: CRS | None) -> Transformer | None:
        return (
            _chosen((crs or WGS84).srs, self._crs.srs, self._steps)
            if self._steps
            else transformer(crs, self._crs)
        )

    form = geometry_form(
        "Projector",
        Parameter("Output Spatial Reference", "outwkid|outputSpatialReference", "crs", WKID),
        *(
            Parameter(
                f"Step {at + 1} Geographic Transformation", names, "transformation", NUMBER, None, index=at
            )
            for at, names in enumerate(["transformation|geoTransformation", "transformation2"])
        ),
    )

    def sheet(self) -> Sheet:
        two = "The server takes two transformations at most. Use a second Projector for the rest."
        return self._filled({"crs": self._crs, "transformation": self._steps}, {two: len(self._steps) > 2})

    def caption(self) -> str:
        return f"to {self._crs.name}"


@lru_cache(maxsize=16)
def _chosen(source: str, target: str, steps: tuple[int, ...]) -> Transformer:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # That the best one lacks its grid: the user has chosen one.
        ways = TransformerGroup(source, target, always_xy=True, allow_superseded=True).transformers
    for way in ways:
        if set(_datum_steps(way)) == set(steps):
            return Transformer.from_pipeline(way.definition)
    usable = list(dict.fromkeys(" + ".join(map(str, codes)) for way in ways if (codes := _datum_steps(way))))
    raise InputError(
        f"PROJ has no transformation {' + '.join(map(str, steps))} from {CRS(source).name} to {CRS(target).name}, or "
        f"lacks its grid file. Leave transformation out{f', or use one of {usable[:12]}' if usable else ''}."
    )


def _datum_steps(way: Transformer) -> list[int]:
    described = way.to_json_dict()
    steps = [step for step in described.get("steps", [described]) if step["type"] == "Transformation"]
    return [int(code) for step in steps if str(code := step.get("id", {}).get("code")).isdecimal()]
