"""Definition: the schema of an event."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any

from .clock import CLOCK
from .errors import InputError, did_you_mean, listed, warn
from .fields import UNKNOWN, FieldType, common_type, field_type
from .options import text
from .read_only import ReadOnly

# Each of GeoEvent's own tags, and the argument of as_feed that sets it.
STANDARD_TAGS = {"TRACK_ID": "track_id", "GEOMETRY": "geometry", "TIME_START": "time", "TIME_END": None}


class Definition(ReadOnly):
    """A GeoEvent Definition: a name, ordered typed fields, and tags that point at fields.

    Parameters
    ----------
    name : str
        Nodes keep state by it, and `Input` and `EventJoiner` choose events by it.
    fields : dict, or list of str
        Each field's type: GeoEvent's name for it, a Python class or a pandas dtype. In a list, the values decide.
    tags : dict, optional
        `{tag: field}`, such as TRACK_ID, GEOMETRY and TIME_START.
    managed : bool, default False
        Whether a processor made it. The server's Event Joiner cannot take such a one.
    recognised : dict, optional
        What reading a feed found out.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> gps = ge.Definition("GPS", {"id": "String", "speed": float}, {"TRACK_ID": "id"})
    >>> gps.fields["speed"], gps.tags["TRACK_ID"]
    ('Double', 'id')
    """

    __slots__ = ("_hash", "fields", "identity", "lost_tags", "managed", "name", "recognised", "tags")
    name: str
    """The name that nodes know its events by."""
    fields: MappingProxyType[str, FieldType]
    """GeoEvent's name for each field's type. Each also has `.dtype`, and a geometry's has `.crs`."""
    tags: MappingProxyType[str, str]
    """The field that each tag is on."""
    managed: bool
    """Whether a processor made it."""
    recognised: Mapping[str, str]
    """What reading the feed found out, such as the columns that hold x and y."""
    lost_tags: dict[str, str]  # Tags whose field is gone.
    identity: tuple[Any, ...]  # What equal definitions share.
    _hash: int

    def __init__(
        self,
        name: str,
        fields: Mapping[str, Any] | Iterable[str | tuple[str, Any]],
        tags: Mapping[str, str] | None = None,
        *,
        managed: bool = False,
        recognised: Mapping[str, str] | None = None,
    ) -> None:
        typed = _typed_fields(fields)
        check_tags(tags or {}, typed)
        self._set(text(name, "A definition's name"), typed, dict(tags or {}), managed, dict(recognised or {}))

    @classmethod
    def trusted(
        cls,
        name: str,
        fields: Mapping[str, FieldType],
        tags: Mapping[str, str],
        managed: bool,
        recognised: Mapping[str, str] | None = None,
    ) -> Definition:
        """Build one with no checks. A tag whose field is gone is remembered, to explain it when it is needed."""
        self = cls.__new__(cls)
        self._set(name, fields, tags, managed, dict(recognised or {}))
        return self

    def _set(
        self,
        name: str,
        fields: Mapping[str, FieldType],
        tags: Mapping[str, str],
        managed: bool,
        found: dict[str, str],
    ) -> None:
        # A column of nulls is stored as objects too, but what is planned for it may not fit values.
        storage = tuple((field, kind.storage, kind == UNKNOWN) for field, kind in fields.items())
        attributes = {
            "name": name,
            "fields": MappingProxyType(dict(fields)),
            "tags": MappingProxyType({tag: field for tag, field in tags.items() if field in fields}),
            "managed": bool(managed),
            "recognised": MappingProxyType(found),
            "lost_tags": {tag: field for tag, field in tags.items() if field not in fields},
            "identity": (name, storage, frozenset(tags.items()), bool(managed)),
            "_hash": hash((name, tuple(fields))),
        }
        for attribute, value in attributes.items():
            object.__setattr__(self, attribute, value)

    def find(self, name: str) -> str | None:
        """The field that a name or a tag stands for, if any."""
        return name if name in self.fields else self.tags.get(name)

    def resolve(self, name: str) -> str:
        """The field that a name or a tag stands for, or an error with the way out."""
        field = self.find(name)
        if field is not None:
            return field
        if name not in self.lost_tags and name not in STANDARD_TAGS:
            hint = did_you_mean(name, [*self.fields, *self.tags])
            raise InputError(
                f"{self.name!r} has no field or tag {name!r}.{hint} Its fields are {listed(self.fields)}."
            )
        raise self._missing_tag(name)

    def tagged(self, tag: str) -> str:
        """The field that carries a tag, even if another field is named like the tag."""
        if tag not in self.tags:
            raise self._missing_tag(tag)
        return self.tags[tag]

    def _missing_tag(self, tag: str) -> InputError:
        option = STANDARD_TAGS.get(tag)
        argument = f'{option}="<column>"' if option else f'tags={{"{tag}": "<column>"}}'
        call = f"as_feed(frame, {argument})"
        mapper = f'FieldMapper(tags={{"{tag}": "<field>"}})'
        if tag in self.lost_tags:
            problem = f"{self.name!r} has its {tag} tag on {self.lost_tags[tag]!r}, and that column is gone."
            remedy = f"If it was renamed, call {call}."
        elif self.managed:
            problem = (
                f"{self.name!r} has no {tag} tag, and this node needs one. A processor upstream made it."
            )
            remedy = f"Set the tag with {mapper} before this node."
        else:
            problem = f"{self.name!r} has no {tag} tag, and this node needs one."
            remedy = f"Call {call}, or put {mapper} before this node."
        return InputError(f"{problem} {remedy} Its fields are {listed(self.fields)}.")

    def derive(
        self,
        name: str | None = None,
        *,
        put: Mapping[str, FieldType] | None = None,
        remove: Iterable[str] = (),
        tags: Mapping[str, str] | None = None,
    ) -> Definition:
        """The managed definition that a processor makes: `put` adds or retypes fields, `tags` adds or moves tags."""
        gone = set(remove)
        fields = {field: kind for field, kind in self.fields.items() if field not in gone}
        fields |= _typed_fields(put or {})
        kept = {tag: field for tag, field in self.tags.items() if field not in gone}
        return Definition.trusted(name or self.name, fields, self.lost_tags | kept | dict(tags or {}), True)

    def replaced(
        self, *, name: str | None = None, fields: Mapping[str, FieldType] | None = None
    ) -> Definition:
        """The same definition under another name, or with other fields."""
        fields = self.fields if fields is None else fields
        return Definition.trusted(
            name or self.name, fields, self.lost_tags | self.tags, self.managed, self.recognised
        )

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Definition) and self.identity == other.identity)

    def __hash__(self) -> int:
        return self._hash

    def __deepcopy__(self, memo: object) -> Definition:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        # Text hashes differ between processes, so the stored hash must not travel.
        state = (
            self.name,
            dict(self.fields),
            self.lost_tags | self.tags,
            self.managed,
            dict(self.recognised),
        )
        return Definition.trusted, state

    def __repr__(self) -> str:
        parts = [repr(self.name), repr({field: str(kind) for field, kind in self.fields.items()})]
        parts += [repr(dict(self.tags))] if self.tags else []
        parts += ["managed=True"] if self.managed else []
        found = {choice: made for choice, made in self.recognised.items() if not choice.endswith("_reason")}
        parts += [f"recognised={found!r}"] if found else []
        return f"Definition({', '.join(parts)})"


def check_tags(tags: Mapping[str, str], fields: Iterable[str] | None = None) -> None:
    """Refuse a tag on no field, and warn of one that nearly spells a standard tag."""
    if not isinstance(tags, Mapping):
        raise InputError(f'tags must be a dict of tag to field, such as {{"TRACK_ID": "id"}}, not {tags!r}.')
    known = None if fields is None else list(fields)
    for tag, field in tags.items():
        if known is not None and field not in known:
            hint = " A tag comes first, then its field." if tag in known else did_you_mean(field, known)
            raise InputError(
                f"The tag {tag!r} is on {field!r}, which is not a field.{hint} The fields are {listed(known)}."
            )
        letters = sorted(re.sub(r"[\W_]", "", text(tag, "A tag").upper()))
        for standard in STANDARD_TAGS:
            if tag != standard and letters == sorted(standard.replace("_", "")):
                warn(
                    f"{tag!r} is taken as a tag of your own, which no processor looks for. Did you mean {standard!r}?"
                )


def members_of(field: str, definitions: Iterable[Definition]) -> list[str]:
    """The dotted fields that a group stands for, or else the field itself."""
    known = dict.fromkeys(name for each in definitions for name in each.fields)
    return [field] if field in known else [name for name in known if name.startswith(f"{field}.")] or [field]


def common_definition(definitions: Sequence[Definition]) -> Definition:
    """The one definition of a frame that holds events of all of these. Only their dtypes may differ."""
    first = definitions[0]
    for other in definitions:
        if other.name != first.name:
            mixed = f"{first.name!r} and {other.name!r}"
        elif other.fields.keys() != first.fields.keys():
            unshared = sorted(other.fields.keys() ^ first.fields)
            mixed = f"both named {first.name!r}, but only one has {listed(unshared)}"
        elif other.tags != first.tags:
            mixed = f"both named {first.name!r}, but tagged {first.tags} and {other.tags}"
        else:
            continue
        raise InputError(
            f"One frame cannot hold events of two definitions ({mixed}). Choose one with "
            f"Input({first.name!r}), give each its own output, or bring them to one with a FieldMapper."
        )
    fields = {field: common_type(other.fields[field] for other in definitions) for field in first.fields}
    managed = any(other.managed for other in definitions)
    return Definition.trusted(first.name, fields, first.lost_tags | first.tags, managed, first.recognised)


def _typed_fields(fields: Mapping[str, Any] | Iterable[str | tuple[str, Any]]) -> dict[str, FieldType]:
    if isinstance(fields, str):
        raise InputError(
            f'fields must be a dict of name to type, such as {{"speed": "Double"}}, not {fields!r}.'
        )
    typed: dict[str, FieldType] = {}
    for entry in fields.items() if isinstance(fields, Mapping) else fields:
        name, spec = (entry, UNKNOWN) if isinstance(entry, str) else entry
        if name == CLOCK:
            raise InputError(f"{CLOCK!r} is the clock, not a field. Give the field another name.")
        if name in typed:
            raise InputError(f"Two fields are named {name!r}. Rename one.")
        typed[name] = field_type(spec)
    return typed
