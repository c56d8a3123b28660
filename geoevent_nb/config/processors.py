"""Each of the server's processors, from its properties. docs/fidelity.md says which names are confirmed."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import Any

from ..expressions.conditions import Condition
from ..expressions.operands import KINDS
from ..model.definition import STANDARD_TAGS, Definition
from ..model.errors import InputError, listed
from ..model.options import names
from ..processors.event_joiner.processor import EventJoiner
from ..processors.event_volume_controller import EventVolumeController
from ..processors.feature_to_point import FeatureToPoint
from ..processors.field_calculator import FieldCalculator
from ..processors.field_enricher.processor import FieldEnricher
from ..processors.field_mapper import FieldMapper
from ..processors.field_reducer import FieldReducer
from ..processors.file_enricher import FileEnricher
from ..processors.geotagger import GeoTagger
from ..processors.incident_detector.processor import IncidentDetector
from ..processors.motion_calculator.processor import MotionCalculator
from ..processors.no_operation import NoOperation
from ..processors.regex_calculator import RegexCalculator
from ..processors.track_gap_detector import TrackGapDetector
from ..processors.track_idle_detector import TrackIdleDetector
from ..processors.update_only import UpdateOnly
from ..service.chain import Chain
from ..service.node import Node
from . import geometry
from .conditions import read_condition, split_operator
from .export import Properties, esri_name, parse_xml, squeezed
from .resources import Resources

Builder = Callable[[Properties, Resources, str], Node | Chain]  # The last argument is the node's label.

_DEFINITION = "eventDefinitionName|newGeoEventDefinitionName|outputGEDName|outGedName"
_INCIDENT_TYPES = {"pointintime": "point_in_time", "cumulative": "cumulative"}
_MODES = {"onchange": "on_change", "continuous": "continuous"}


def _target(p: Properties) -> dict[str, Any]:
    """The Manager keeps the settings of the choice that was not taken."""
    is_new = p.choice("resultDestination", {"newfield": True, "existingfield": False}, False)
    new = {"field": "newFieldName", "type": "newFieldType", "tag": "newFieldTag", "definition": _DEFINITION}
    p.ignore("existingFieldName", *new.values())
    if is_new:
        return {option: p.text(name, None) for option, name in new.items()}
    return {"field": p.text("existingFieldName", None)}


def _field_calculator(p: Properties, resources: Resources, label: str) -> Node:
    return FieldCalculator(p.text("expression"), **_target(p))


def _regex_calculator(p: Properties, resources: Resources, label: str) -> Node:
    return RegexCalculator(p.text("targetFieldName|fieldName"), p.text("pattern"), **_target(p))


def _field_mapper(p: Properties, resources: Resources, label: str) -> Node:
    p.ignore("inputGeoEventDefinition")
    name = p.text("outputGeoEventDefinition")
    sources, targets = _split(p.text("inputFields", "")), _split(p.text("outputFields", ""))
    if name not in resources.definitions:
        raise InputError(f"Its target definition {name!r} is not in the export. Export it with the service.")
    target = resources.definitions[name]
    if len(sources) != len(targets):
        raise InputError(f"It lists {len(sources)} source fields for {len(targets)} target fields.")
    chosen = {
        member: source and source + member.removeprefix(field)
        for field, source in zip(targets, sources, strict=True)
        for member in _members(field, [target])
    }
    if strays := [field for field in chosen if field and field not in target.fields]:
        raise InputError(f"It maps to {listed(strays)}, which {name!r} does not have.")
    mapping = {field: chosen.get(field) or None for field in target.fields}
    types = {field: kind for field, kind in target.fields.items() if kind in KINDS}
    # On the server the target has its own tags, and no others.
    tags = dict(target.tags) | {tag: None for tag in STANDARD_TAGS if tag not in target.tags}
    return FieldMapper(mapping, definition=name, tags=tags, types=types)


def _members(field: str, definitions: Iterable[Definition]) -> list[str]:
    """The dotted fields that a group stands for, or else the field itself."""
    known = dict.fromkeys(name for each in definitions for name in each.fields)
    return [field] if field in known else [name for name in known if name.startswith(f"{field}.")] or [field]


def _split(text: str) -> list[str]:
    """At the commas that are not inside an expression's quotes or parentheses."""
    parts, depth = [""], 0
    for piece in re.findall(r"'[^']*'|[^'(),]+|.", text, re.DOTALL):
        depth += {"(": 1, ")": -1}.get(piece, 0)
        if piece == "," and not depth:
            parts.append("")
        else:
            parts[-1] += piece
    return [part.strip() for part in parts]


def _field_reducer(p: Properties, resources: Resources, label: str) -> Node:
    fields = names(p.text("fields"), "fields")
    remove = [member for field in fields for member in _members(field, resources.definitions.values())]
    return FieldReducer(remove=remove, definition=p.text(_DEFINITION, None))


def _geotagger(p: Properties, resources: Resources, label: str) -> Node:
    operator, match = split_operator(p.text("spatialOperator"))
    if match == "all":
        raise InputError("A GeoTagger with an ALL operator is not understood.")
    formats = {"delimitedvalue": "delimited", "list": "list", "group": "group"}
    return GeoTagger(
        resources.fences(p.text("geofence")),
        operator,
        format=p.choice("geotagFieldType", formats, "delimited"),
        include_category=p.flag("useCategory", True),
        geometry=p.text("geometryFieldName", "GEOMETRY"),
        **_geotag_field(p),
    )


def _geotag_field(p: Properties) -> dict[str, Any]:
    field, definition = p.text("geotagFieldName", "GeoTags"), p.text("geotagEventDefinitionName", None)
    if p.choice("resultDestination|targetField", {"newfield": True, "existingfield": False}, True):
        p.ignore("existingFieldName")
        return {"field": field, "definition": definition}
    return {"field": p.text("existingFieldName", field)}


def _enrichment(p: Properties) -> dict[str, Any]:
    is_new = p.choice("resultDestination|targetFields", {"newfields": True, "existingfields": False}, True)
    new = {"tags": p.text("tags", None), "definition": p.text(_DEFINITION, None)}
    common = {"event_field": p.text("eventJoinFieldName", "TRACK_ID"), "fields": p.text("fields")}
    return common | (new if is_new else {"target": "existing"})


def _field_enricher(p: Properties, resources: Resources, label: str) -> Node:
    p.ignore("dataStoreName", "folder")
    service, layer = p.text("service"), p.text("layer")
    return FieldEnricher(
        resources.layer(f"{service}/{layer}", service, label),
        p.text("dataJoinFieldName"),
        **_enrichment(p),
        cache_refresh=f"{p.number('cacheRefreshTimeInterval', 1)}min",
        max_records=p.number("maxCacheSize", 1000),
    )


def _file_enricher(p: Properties, resources: Resources, label: str) -> Node:
    p.ignore("dataStoreName")
    # Never opened from here: the name is of a file on the server.
    table = resources.layer(p.text("dataSourceName"), label)
    return FileEnricher(table, p.text("dataJoinFieldName"), **_enrichment(p))


def _incident_detector(p: Properties, resources: Resources, label: str) -> Node:
    def condition(xml: str) -> Condition:
        return read_condition(parse_xml(xml, "Its condition"), resources)

    closing = p.text("closeIncidentCondition", None)
    return IncidentDetector(
        condition(p.text("openIncidentCondition")),
        closing and condition(closing),
        expiry=p.number("expiryTime", 300) or None,
        incident_type=p.choice("incidentType", _INCIDENT_TYPES, "cumulative"),
        alert_type=p.text("alertType", "notification").lower(),
        keep_fields=p.flag("keepFields|keepSourceFields"),
        incident_name=p.text("incidentName", None),
        geometry_type=p.text("geometryType", "point").lower(),
    )


def _gap_detector(p: Properties, resources: Resources, label: str) -> Node:
    return TrackGapDetector(
        p.number("gapDuration", 300),
        check_every=p.number("detectionInterval", 120),
        mode=p.choice("notificationMode", _MODES, "on_change"),
        geometry=p.text("geometryField", "GEOMETRY"),
    )


def _idle_detector(p: Properties, resources: Resources, label: str) -> Node:
    if (keeps := p.flag("keepFields")) and p.text("outGedSuffixName", "TrackIdle") != "TrackIdle":
        raise InputError("Its output is named with a suffix of its own, which is not understood.")
    p.ignore("outGedSuffixName")
    return TrackIdleDetector(
        p.number("idleLimit", 300),
        tolerance=p.number("tolerance", 120),
        mode=p.choice("notificationMode", _MODES, "on_change"),
        keep_fields=keeps,
        accumulate=p.flag("accumulateIdleDuration", True),
        duration_when_moving=p.flag("reportIdleDurationWhileNotIdle", True),
        definition=p.text(f"{_DEFINITION}|outdefname", None),
    )


def _motion_calculator(p: Properties, resources: Resources, label: str) -> Node:
    resets, time = p.flag("autoResetCache") & p.flag("clearCache", True), p.text("resetTime", "00:00:00")
    return MotionCalculator(
        unit=p.text("distanceUnit", "kilometers"),
        geometry_type=p.text("geometryType", "point").lower(),
        predict=p.number("predictiveTimespan", 10),
        predict_as=p.text("predictiveGeometryType", "point").lower(),
        mode=p.choice("notificationMode", _MODES, "on_change"),
        report_every=p.number("reportInterval", 10),
        reset_at=time if resets else None,
        definition=p.text(_DEFINITION, None),
    )


def _volume_controller(p: Properties, resources: Resources, label: str) -> Node:
    return EventVolumeController(p.number("interval"), p.number("maxEventsPerInterval|maxEvents"))


def _sample_volume_controller(p: Properties, resources: Resources, label: str) -> Node:
    """Esri's open sample, which counts its interval in milliseconds."""
    p.ignore("epi")
    is_counted = squeezed(p.text("filterType", "")) == "maxperinterval"
    return EventVolumeController(p.number("interval") / 1000, p.number("epi") if is_counted else 1)


def _update_only(p: Properties, resources: Resources, label: str) -> Node:
    p.ignore("ClearCache")  # It empties the cache once, when the node is saved.
    return UpdateOnly()


def _event_joiner(p: Properties, resources: Resources, label: str) -> Node:
    return EventJoiner(
        p.text("firstGeoEventDefinition|firstDefinition"),
        p.text("firstJoinField"),
        p.text("secondGeoEventDefinition|secondDefinition"),
        p.text("secondJoinField"),
        definition=p.text(_DEFINITION, None),
        cache_size=p.number("cacheSize|maxCacheSize", 1000),
        clear_after_join=p.flag("clearAfterJoin|clearCacheAfterJoin", True),
    )


_BUILDERS: dict[str, Builder] = {
    "nooperation": lambda p, resources, label: NoOperation(),
    "fieldcalculator": _field_calculator,
    "fieldcalculatorregex": _regex_calculator,
    "fieldmapper": _field_mapper,
    "fieldreducer": _field_reducer,
    "geotagger": _geotagger,
    "fieldenricherfeatureservice": _field_enricher,
    "fieldenricherfile": _file_enricher,
    "incidentdetector": _incident_detector,
    "trackgapdetector": _gap_detector,
    "trackidledetector": _idle_detector,
    "motioncalculator": _motion_calculator,
    "eventvolumecontroller": _volume_controller,
    "eventjoiner": _event_joiner,
    **geometry.BUILDERS,
}
# Add-ons from Esri's open samples. Asking to pass one through by its label is obeyed, as for a custom processor.
_SAMPLES: dict[str, Builder] = {
    "buffer": geometry.sample_buffer,
    "evc": _sample_volume_controller,
    "polygon2pt": lambda p, resources, label: FeatureToPoint(),
    "trackidle": _idle_detector,
    "updateonly": _update_only,
}


def is_sample(uri: str) -> bool:
    return _esri_name(uri) in _SAMPLES


def builder_for(uri: str) -> Builder | None:
    name = _esri_name(uri)
    return next(
        (builder for names, builder in (_BUILDERS | _SAMPLES).items() if name in names.split("|")), None
    )


def _esri_name(uri: str) -> str:
    return squeezed(esri_name(uri)).removesuffix("processor")
