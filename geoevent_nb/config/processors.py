"""Each of the server's processors, from its properties. docs/fidelity.md says which names are confirmed."""

from __future__ import annotations

import functools
import importlib
import pkgutil
from collections.abc import Callable, Iterator

from .. import processors
from ..processors.buffer_creator import BufferCreator
from ..processors.event_volume_controller import EventVolumeController
from ..processors.feature_to_point import FeatureToPoint
from ..processors.projector import Projector
from ..processors.range_fan_calculator import constant_or_field
from ..service.chain import Chain
from ..service.form import NUMBER, WKID, Form, Parameter, squeezed
from ..service.node import Node
from .export import esri_name

Builder = Callable[..., Node | Chain]  # It takes what its form reads.


def _sample_buffer(size: float | str, unit: str, crs: int, output_crs: int) -> Chain:
    return BufferCreator(size, unit=unit, crs=crs) | Projector(output_crs)  # type: ignore[arg-type]


def _sample_volume_controller(milliseconds: float, kind: str, most: int | None) -> Node:
    return EventVolumeController(milliseconds / 1000, most or 0 if squeezed(kind) == "maxperinterval" else 1)


# Esri's open samples that became shipped processors with other properties. A sheet has the shipped ones.
_EARLY_FORMS: list[tuple[Form, Builder]] = [
    (
        Form(
            "Buffer",
            constant_or_field("Radius", "radius", "size"),
            Parameter("Units", "units", "unit"),
            Parameter("Buffer WKID", "wkidbuffer", "crs", WKID),
            Parameter("Output WKID", "wkidout", "output_crs", WKID),
        ),
        _sample_buffer,
    ),
    (
        Form(
            "EVC",
            Parameter("Interval (milliseconds)", "interval", "milliseconds", NUMBER),
            Parameter("Filter Type", "filterType", "kind", default=""),
            Parameter("Events Per Interval", "epi", "most", NUMBER, None),
        ),
        _sample_volume_controller,
    ),
    (Form("Polygon2Pt"), FeatureToPoint),
]
_SAMPLES = ("buffer", "evc", "polygon2pt", "trackidle", "updateonly")


@functools.cache
def forms() -> list[tuple[Form, Builder]]:
    """Every built-in processor that has a form. They are found, not listed, so a new one needs no line here."""
    for module in pkgutil.walk_packages(processors.__path__, f"{processors.__name__}."):
        importlib.import_module(module.name)
    classes = (each for each in _subclasses(Node) if each.__module__.startswith(processors.__name__))
    return [*((each.form, each) for each in classes if each.form is not None), *_EARLY_FORMS]


def _subclasses(base: type[Node]) -> Iterator[type[Node]]:
    for each in base.__subclasses__():
        yield each
        yield from _subclasses(each)


def form_for(uri: str) -> tuple[Form, Builder] | None:
    name = _esri_name(uri)
    return next((each for each in forms() if name and name in each[0].export_names), None)


def is_sample(uri: str) -> bool:
    """Asking to pass one of Esri's open samples through is obeyed, as it is for a custom processor."""
    return _esri_name(uri) in _SAMPLES


def _esri_name(uri: str) -> str:
    return squeezed(esri_name(uri)).removesuffix("processor")
