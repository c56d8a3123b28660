"""Which of an export's properties a build sheet may show, and what GeoEvent Manager calls them.

A property that is not listed here may be a secret. Its value is never kept, so nothing can show or save it.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple
from xml.etree.ElementTree import Element

from ..model.definition import Definition
from ..processors.message_formatter import MessageFormatter
from ..processors.update_feature.processor import UpdateFeature
from ..service.form import Form
from .export import attribute, esri_name

# Properties that say what a node is connected to. They have no bearing on a replay, though the Manager asks for them.
_CONNECTIONS = ("inputGeoEventDefinition", "dataStoreName", "folder", "service", "layer", "dataSourceName")
_ADAPTER = {
    "AttributeSeparator": "Attribute Separator",
    "MessageSeparator": "Message Separator",
    "IncomingDataContainsGeoEventDefinition": "Incoming Data Contains GeoEvent Definition",
    "CreateUnrecognizedGeoEventDefinitions": "Create Unrecognized Event Definitions",
    "CreateFixedGeoEventDefinitions": "Create Fixed GeoEvent Definitions",
    "CreateGeoEventDefinition": "Create GeoEvent Definition",
    "ExistingFixedGeoEventDefinitionName": "GeoEvent Definition Name (Existing)",
    "ExistingGeoEventDefinitionName": "GeoEvent Definition Name (Existing)",
    "NewFixedGeoEventDefinitionName": "GeoEvent Definition Name (New)",
    "NewGeoEventDefinitionName": "GeoEvent Definition Name (New)",
    "BuildGeometryFromFields": "Build Geometry From Fields",
    "XGeometryField": "X Geometry Field",
    "YGeometryField": "Y Geometry Field",
    "ZGeometryField": "Z Geometry Field",
    "WKIDGeometryField": "wkid Geometry Field",
    "WKTextGeometryField": "Well Known Text Geometry Field",
    "DefaultWKID": "Default Spatial Reference",
    "CustomDateFormat": "Expected Date Format",
    "LocaleForNumberFormatter": "Language for Number Formatting",
    "JsonObjectName": "JSON Object Name",
    "mimeType": "MIME Type",
    "prettyJson": "Formatted JSON",
    "flattenEvents": "Generate Flat JSON",
    "keepEventsUnique": "Enforce Unique TrackID",
    "updateInterval": "Update Interval (seconds)",
} | {"textMessage": MessageFormatter.form.labels()["textMessage"]}
_LAYER = {
    "datastore": "ArcGIS Server Connection",
    "path": "Folder",
    "serviceName": "Service Name",
    "layerIndex": "Layer",
}
_MAIL = {
    "from": "Sender",
    "to": MessageFormatter.form.labels()["to"],
    "cc": "Recipients (carbon copy)",
    "bcc": "Recipients (blind carbon copy)",
    "subject": MessageFormatter.form.labels()["subject"],
    "carrier": "Carrier",
    "port": "SMTP Server Port",
    "protocol": "Mail Transport Protocol",
    "authentication": "SMTP Authentication Mode",
}
# No host, address, header or request body: each can hold a key.
_TRANSPORTS = {
    "FeatureService": _LAYER
    | {
        "serviceType": "Service Type",
        "append": "Append to Service",
        **UpdateFeature.form.labels(),
        "maximumTransactionSize": "Maximum Features Per Transaction",
        "queryDefinition": "Query Definition",
        "refreshInterval": "Refresh Interval",
        "newFeaturesOnly": "Get Incremental Updates",
        "newFeaturesOption": "Method to Identify Incremental Updates",
        "deletePolledFeatures": "Delete Polled Features",
    },
    "StreamService": _LAYER | {"geoEventDefinitionName": "GeoEvent Definition Name"},
    "SMTP": _MAIL,
    "SMS": _MAIL,
    "TCP": {"mode": "Mode", "port": "Server Port", "clientConnectionTimeout": "Connection Timeout"},
    "UDP": {"port": "Port", "multicast": "Multicast Mode", "broadcast": "Broadcast"},
    "WebSocket": {"MODE": "Mode", "CLIENT_IDLE_TIMEOUT": "Idle Time to Disconnect"},
    "HTTP": {
        "mode": "Mode",
        "httpMethod": "HTTP Method",
        "frequency": "Frequency (seconds)",
        "httpTimeoutValue": "HTTP Timeout (seconds)",
        "honorLastModified": "Receive New Data Only",
        "useLongPolling": "Use Long Polling",
        "useClientURLProxy": "Use URL Proxy",
        "clientPostFrom": "Post From",
        "postContentType": "Post Body MIME Type",
        "acceptableMimeTypesClientMode": "Acceptable MIME Types (Client Mode)",
        "acceptableMimeTypesServerMode": "Acceptable MIME Types (Server Mode)",
    },
    "File": {
        "inputFolderDataStore": "Input Folder Data Store",
        "inputDirectory": "Input Directory",
        "inputFileFilter": "Input File Filter",
        "inputRecursivelyScan": "Include Subfolders",
        "inputDeleteFiles": "Delete Files After Processing",
        "inputUseFileNamesAsChannelID": "Use File Names As Track ID",
        "outputFolderDataStore": "Folder",
        "outputDirectory": "Subfolder",
        "outputBaseFileName": "Filename Prefix",
        "outputFileExtension": "File Extension",
        "outputFileHeader": "File Header",
        "outputFileFooter": "File Footer",
        "outputFileEventSeparator": "Event Separator",
        "outputFileSizeLimitMethod": "File Rollover Method",
        "outputFileSizeLimitValue": "File Rollover Size (KB)",
        "outputFileFrequency": "File Rollover Frequency",
        "outputFilesShouldExpire": "File Cleanup Method",
        "outputExpirationValueInMinutes": "File Cleanup Age (minutes)",
        "outputArchiveDataStore": "Archive Folder",
        "outputArchiveLocation": "Archive Subfolder",
    },
}
_FLAGS = {"true": "Yes", "false": "No"}
WITHHELD = "(not shown: copy it from the server)"


class Exported(NamedTuple):
    """What the export says of an input, a node or an output, beyond what a replay needs."""

    title: str = ""  # The name of its connector or its processor.
    parameters: Mapping[str, str] = {}
    on_paper: Mapping[str, object] = {}  # Of an output: the parameters of the node that does what it would.


@dataclass(eq=False)
class ServiceExport:
    """The same for a whole service, by name. Its inputs carry it, since every variant of a service keeps those."""

    definitions: Mapping[str, Definition]
    nodes: dict[str, Exported] = field(default_factory=dict)
    outputs: dict[str, Exported] = field(default_factory=dict)

    def __repr__(self) -> str:
        return "<the export's properties>"


def component_name(component: Element | None) -> str:
    """`Name` from an adapter's or a transport's domain/Name/version, if it is Esri's."""
    return "" if component is None else esri_name(attribute(component, "uri"))


def of_connector(element: Element) -> Exported:
    """An input's or an output's properties."""
    adapter, transport = element.find("adapter"), element.find("transport")
    rows = [
        *_rows(adapter, _ADAPTER if component_name(adapter) else {}),
        *_rows(transport, _TRANSPORTS.get(component_name(transport), {})),
    ]
    parameters = _filled(rows)
    if empty := [label for label, value in rows if not value]:
        parameters["Left empty"] = ", ".join(empty)
    return Exported(attribute(element, "connectorLabel"), parameters)


def of_placeholder(title: str, processor: Element | None, form: Form | None, reason: str) -> Exported:
    """All of a processor's properties. One is known to be harmless if its form has it, and it made sense there."""
    labels = {} if form is None else form.labels()
    harmless = {name: label for name, label in labels.items() if f"property {name!r}" not in reason}
    return Exported(title, dict(_rows(processor, harmless)))


def of_node(processor: Element, form: Form, unread: Collection[str]) -> Exported:
    """The properties that a node was built without: its connections, and those of choices that were not taken."""
    parameters = _filled(_rows(processor, form.labels(), _CONNECTIONS))
    if idle := _filled(_rows(processor, form.labels(), set(unread) - set(_CONNECTIONS))):
        parameters["Set, but not in use"] = "; ".join(f"{label}: {value}" for label, value in idle.items())
    return Exported(form.title, parameters)


def _rows(
    owner: Element | None, labels: Mapping[str, str], only: Collection[str] | None = None
) -> Iterator[tuple[str, str]]:
    """Each property's label and value, in the order of `labels`. An export's own order is arbitrary."""
    order = {name: place for place, name in enumerate(labels)}
    found = () if owner is None else owner.iterfind("properties/property")
    for each in sorted(found, key=lambda each: order.get(attribute(each, "name"), len(order))):
        name, written = attribute(each, "name"), each.text or each.get("value", "")
        value = written.strip() or (repr(written) if len(written) == 1 else "")  # A separator may be a space.
        if only is not None and name not in only:
            continue
        if name in labels and not len(each) and attribute(each, "type") != "Password":
            yield labels[name], _FLAGS.get(value, value)
        else:
            yield name, WITHHELD if value or len(each) else ""


def _filled(rows: Iterable[tuple[str, str]]) -> dict[str, str]:
    return {label: value for label, value in rows if value}
