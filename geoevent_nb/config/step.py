"""Step: one thing to make in GeoEvent Manager."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from ..service.graph import Link

# What a step makes, where that is not a node.
SETTINGS, GEOFENCES, TABLE, DEFINITION = "Server settings", "Geofences", "Lookup table", "GeoEvent Definition"
OUTPUT, RULE = "Output", "Geofence Synchronization Rule"
# Other services may use these too, so a sheet never removes one.
SHARED = (SETTINGS, GEOFENCES, TABLE, DEFINITION)
ENTRY_NAME = "the input"
CONNECT = "Connect from"


@dataclass
class Step:
    node: str
    processor: str
    parameters: dict[str, str]
    links: tuple[Link, ...] = ()
    cannot: list[str] = field(default_factory=list)  # What the server will do differently.
    notes: list[str] = field(default_factory=list)

    @property
    def key(self) -> tuple[str, str]:
        """A node, an output and a definition may share a name."""
        return self.node, self.processor if self.processor in (*SHARED, OUTPUT, RULE) else ""

    @property
    def after(self) -> str:
        return ", ".join(
            _quoted(link.node or ENTRY_NAME) + (f" [{_quoted(link.port)}]" if link.port else "")
            for link in self.links
        )

    def settings(self) -> Mapping[str, str]:
        return ({CONNECT: self.after} if self.links else {}) | self.parameters


def in_a_list(names: Iterable[str]) -> str:
    return ", ".join(map(_quoted, names))


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"' if re.search(r'[,"\[\]]', name) else name
