"""read_config: GeoEvent Server's export, as services that can be replayed."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar

import pandas as pd

from ..expressions.local_time import check_zone
from ..io.files.chunks import ChunkedFeed
from ..model.definition import Definition
from ..model.errors import InputError, UnknownNameError, did_you_mean, listed
from ..model.labels import label
from ..model.options import flag, text
from ..schema.frames import definition_of
from ..service.chain import chain_graph, graph_of
from ..service.service import Service
from .chunked_input import ChunkedInput
from .export import attribute, fence_categories, open_export, read_definitions
from .feeds import InputFile
from .inputs import InputSettings, read_inputs, taker
from .resources import Resources, server_fences
from .services import ServiceReader, Unsupported, unique

Item = TypeVar("Item")


class _ByName(Mapping[str, Item]):
    def __init__(self, items: Mapping[str, Item], noun: str, failed: Mapping[str, str] | None = None) -> None:
        self._items, self._noun, self._failed = items, noun, failed or {}

    def __getitem__(self, name: str) -> Item:
        if name in self._failed:
            raise UnknownNameError(f"The {self._noun} {name!r} could not be opened. {self._failed[name]}")
        if name not in self._items:
            hint = did_you_mean(name, self._items)
            raise UnknownNameError(f"The export has no {self._noun} {name!r}.{hint} It has {listed(self)}.")
        return self._items[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __repr__(self) -> str:
        return f"<{self._noun}s: {listed(self, 100)}>"

    def _ipython_key_completions_(self) -> list[str]:
        return list(self)


class Config:
    """What `read_config` found in an export.

    Attributes
    ----------
    services : mapping of str to Service
        By label. Nodes keep their labels, and enter and exit get the server's limit on tracks, as `max_tracks`.
    definitions : mapping of str to Definition
        By name.
    unsupported : DataFrame
        A row for each custom processor, unknown property or broken service: ``service``, ``node``, ``processor``
        and ``reason``.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> ge.read_config(ge.datasets.harbor_export()).definitions["Ships"].tags["TRACK_ID"]
    'MMSI'
    """

    def __init__(self, services: dict[str, Service], reader: ServiceReader) -> None:
        failed = {row.service: row.reason for row in reader.unsupported if not row.node}
        self.services: Mapping[str, Service] = _ByName(services, "service", failed)
        self.definitions: Mapping[str, Definition] = _ByName(reader.resources.definitions, "definition")
        self.unsupported = pd.DataFrame(reader.unsupported, columns=list(Unsupported._fields))
        self.inputs_of = reader.inputs_of
        used = [each for inputs in reader.inputs_of.values() for each in inputs]
        self._inputs = {each.label: each for each in (*used, *reader.inputs.values())}

    def read_feed(
        self,
        path: str | os.PathLike[str],
        input: str | None = None,
        *,
        definition: str | None = None,
        **options: Any,
    ) -> pd.DataFrame:
        """Read a recording as one of the export's inputs would: with its definition's names, types and tags.

        The clock is the field tagged ``TIME_START``. Failing that, it is the one Date field, or the one String field
        that holds ISO 8601 times, which stays a String as it is on the server.

        Parameters
        ----------
        path : str or Path
            A file for the GeoEvent Simulator, or any file that `read_feed` opens.
        input : str, optional
            The input's label, needed if there are several.
        definition : str, optional
            The definition, where the input does not name one or the file mixes several.
        **options
            Those of `read_feed`, such as ``time``, ``track_id``, ``x``, ``y``, ``crs``, ``tz`` and ``every``, but
            for ``name`` and ``columns``.

        Returns
        -------
        DataFrame
            A feed with the definition's fields and no others.
        """
        settings = self.input_among(input, self._inputs.values())
        wanted = None if definition is None else self.definitions[definition].name
        file = InputFile(path, settings, self.definitions, wanted, options)
        if len(file.names) > 1:
            raise InputError(f"{path} holds events of {listed(file.names)}. Read each with definition=.")
        return self._addressed(file.feed(file.names[0]), settings)

    def input_among(self, wanted: str | None, candidates: Iterable[InputSettings]) -> InputSettings:
        """The input with this label, or with no label the only one."""
        inputs = {each.label: each for each in candidates}
        if wanted is not None:
            return _ByName(inputs, "input")[wanted]
        if len(inputs) > 1:
            raise InputError(f"Say which input the file is for. The inputs are {listed(inputs)}.")
        return next(iter(inputs.values()), InputSettings("input"))

    def read_feeds(self, path: str, settings: InputSettings, options: dict[str, Any]) -> list[pd.DataFrame]:
        """As `read_feed`, with a feed for each definition that the file holds."""
        file = InputFile(path, settings, self.definitions, None, options)
        return [self._addressed(file.feed(name), settings) for name in file.names]

    def chunked_feeds(self, path: str, settings: InputSettings, options: dict[str, Any]) -> list[ChunkedFeed]:
        """`read_feeds`, for a file of any size."""
        file = InputFile(path, settings, self.definitions, None, options)
        addresses = {name: self._address(name, settings) for name in file.names}
        return [file.undefined(name, to) or ChunkedInput(file, name, to) for name, to in addresses.items()]

    def _addressed(self, feed: pd.DataFrame, settings: InputSettings) -> pd.DataFrame:
        definition = definition_of(feed)
        label(feed, definition.replaced(name=self._address(definition.name, settings)))
        return feed

    def _address(self, name: str, settings: InputSettings) -> str:
        """A feed's name: that of its input, if under its definition's name another input would take it."""
        rivals = (inputs for inputs in self.inputs_of.values() if settings in inputs)
        return settings.label if any(taker(inputs, name) != settings for inputs in rivals) else name

    def _table(self) -> pd.DataFrame:
        rows = {
            name: (
                ", ".join(each.label for each in self.inputs_of[name]),
                sum(not node.traits.is_input for node in graph_of(service).nodes.values()),
                int((self.unsupported["service"] == name).sum()),
                ", ".join(graph_of(service).outputs),
            )
            for name, service in self.services.items()
        }
        columns = ["inputs", "nodes", "unsupported", "outputs"]
        return pd.DataFrame.from_dict(rows, orient="index", columns=columns).rename_axis("service")

    def __repr__(self) -> str:
        counts = f"{len(self.definitions)} definitions, {len(self.unsupported)} unsupported"
        return f"<Config: services {listed(self.services)}; {counts}>"

    def _repr_html_(self) -> str:
        return str(self._table().to_html())


def read_config(
    path: str | os.PathLike[str],
    *,
    geofences: Any = None,
    layers: Mapping[str, Any] | None = None,
    stand_ins: Mapping[str, Any] | None = None,
    pass_through: bool | Iterable[str] = False,
    outputs: bool = False,
    tz: str | None = None,
) -> Config:
    """Open a configuration exported from GeoEvent Manager, as services that can be replayed.

    No host is contacted, and no password or key is kept. A node that cannot be carried over is listed in
    ``unsupported`` and stays as a placeholder: an event that reaches it is an error.

    Parameters
    ----------
    path : str or Path
        The export, of up to 50 MB (Site > GeoEvent > Configuration Store > Export Configuration).
    geofences : Geofences, GeoDataFrame, path, list or dict, optional
        The server's fences, a list of several sets, or a dict of them by category. A file's category is its name.
        Without them, a service can still be drawn and linted.
    layers : dict, optional
        An enricher's layer or table under ``"service/layer"``, or a file enricher's under its file name.
    stand_ins : dict, optional
        A processor or a chain under the label of the node that it replaces, or under a processor's name to replace
        every such node. It replaces a supported node too, which is how to try a change. With ``outputs=True``, an
        output's label replaces what that output does.
    pass_through : bool or list of str, default False
        The labels or processor names of unsupported nodes that send events on unchanged, or True for all of them.
        A node from Esri's open samples is also passed through if it is named here.
    outputs : bool, default False
        Whether each end also does what its output would, on paper, in a node with the output's label: a
        `MessageFormatter` for an email or a text message, and an `UpdateFeature` for Update a Feature.
    tz : str, optional
        The server's time zone, such as "America/New_York", if it is not UTC. Time templates are read in it.

    Returns
    -------
    Config
        Its ``services`` and ``definitions`` by name, and what is ``unsupported``.

    Examples
    --------
    The bundled export has one custom processor.

    >>> import geoevent_nb as ge
    >>> config = ge.read_config(ge.datasets.harbor_export(), geofences=ge.datasets.counties())
    >>> list(config.services), config.unsupported["node"].tolist()
    (['County exits', 'Speed watch'], ['Quiet period'])
    >>> quiet = {"Quiet period": ge.EventVolumeController("15min")}
    >>> ge.read_config(ge.datasets.harbor_export(), stand_ins=quiet).unsupported.empty
    True
    """
    for option, value in {"layers": layers, "stand_ins": stand_ins}.items():
        if not isinstance(value, Mapping | None):
            raise InputError(f"{option} must be a dict by name, not a {type(value).__name__}.")
    for stand_in in (stand_ins or {}).values():
        chain_graph(stand_in)
    passing, outputs = _labels(pass_through), flag(outputs, "outputs")

    if tz is not None:
        check_zone(text(tz, "tz"))

    root = open_export(path)
    fences = server_fences(geofences, fence_categories(root))
    resources = Resources(read_definitions(root), fences, layers or {}, tz)
    ends = {attribute(each, "name"): each for each in root.iterfind(".//outputs/output[@name]")}
    reader = ServiceReader(
        resources, read_inputs(root), stand_ins or {}, pass_through is True or passing, ends, outputs
    )
    services, names = {}, set[str]()
    for element in root.iter("geoEventService"):
        name = unique(attribute(element, "label", attribute(element, "name", "Service")), names)
        if (service := reader.read(element, name)) is not None:
            services[name] = service
    for key in (*(stand_ins or ()), *passing):
        if key not in reader.known:
            raise InputError(f"The export has no node or processor {key!r}.{did_you_mean(key, reader.known)}")
    return Config(services, reader)


def _labels(pass_through: Any) -> list[str]:
    if isinstance(pass_through, bool):
        return []
    if not isinstance(pass_through, Iterable):
        raise InputError(f"pass_through must be True, False or a list of labels, not {pass_through!r}.")
    return [pass_through] if isinstance(pass_through, str) else list(pass_through)
