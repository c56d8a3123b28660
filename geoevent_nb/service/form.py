"""Form: a processor's parameters as GeoEvent Manager has them.

A form is the one description that both directions use. `fill` turns a node's settings into its entry in the build
sheet, and `read` turns what an export holds back into the constructor's arguments. So the two cannot disagree.
"""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple, Protocol

from pyproj import CRS

from ..expressions.conditions import Condition, as_condition
from ..geofences.store import Geofences, as_geofences
from ..io.arcgis.layer import Layer
from ..model.clock import SECOND, duration, in_seconds
from ..model.definition import Definition
from ..model.errors import InputError, listed

REQUIRED = "(required)"


class Sheet(NamedTuple):
    """A node's entry in the build sheet."""

    processor: str | None  # Its name in the Manager, or None where the server has nothing like it.
    parameters: Mapping[str, object]  # Text, a Condition, Geofences, or one of the classes below.
    cannot: tuple[str, ...] = ()  # What the server will do differently, each with the nearest thing it can.
    notes: tuple[str, ...] = ()  # What else the administrator must know.
    shows_categories: bool = False  # Its events hold the categories of its fences.


# Values that only the whole sheet can put into words.


class NewDefinition(NamedTuple):
    """A definition that the node makes. Without a name, the sheet gives it one."""

    name: str | None
    by_hand: Definition | None = None  # Its fields, if the administrator must create it first.


class DefinitionName(NamedTuple):
    """A definition that reaches the node, under its name here. With no name, whichever ones do."""

    name: str | None


class Formula(NamedTuple):
    """Text in the Field Calculator's language, or a field's name."""

    text: str


class LookupTable(NamedTuple):
    """A layer that the node uses, and the fields that it needs from it."""

    layer: Layer
    fields: tuple[str, ...] = ()
    is_file: bool = False


class Server(Protocol):
    """What a form's values refer to."""

    @property
    def definitions(self) -> Mapping[str, Definition]: ...
    def fences(self, pattern: str) -> Geofences: ...
    def condition(self, text: str) -> Condition: ...
    def layer(self, *names: str) -> Any: ...


class Typed(Protocol):
    """What was typed into a form."""

    def text(self, parameter: Parameter | Switch) -> str: ...
    def rows(self, rows: ParameterRows) -> dict[str, str]: ...


class ValueFormat(NamedTuple):
    """How one sort of value is written in the Manager, and read back. Neither is called on a None or a blank."""

    write: Callable[[Any], object]
    read: Callable[[str, Server], Any]
    unset: object = ""  # What is written for None.


def squeezed(name: str) -> str:
    """A name without its letter case, spaces and punctuation, which differ between releases."""
    return "".join(filter(str.isalnum, name)).lower()


def number_or_text(value: str) -> float | str:
    try:
        number = float(value)
    except ValueError:
        return value
    return int(number) if number.is_integer() else number


def _number(text: str, server: Server | None = None) -> float:
    if isinstance(number := number_or_text(text), str):
        raise ValueError("is not a number")
    return number


def options(labels: Mapping[Any, str]) -> ValueFormat:
    """A drop-down list: the Manager's label for each value of a setting. Either spelling is read."""
    values = {
        squeezed(str(spelling)): value for value, label in labels.items() for spelling in (value, label)
    }

    def read(text: str, server: Server | None = None) -> Any:
        if squeezed(text) not in values:
            raise ValueError(f"is none of {listed(labels.values())}")
        return values[squeezed(text)]

    return ValueFormat(lambda value: labels[read(str(value))], read)


def titled(*values: str) -> ValueFormat:
    """A drop-down list whose labels are the setting's own words."""
    return options({value: value.title() for value in values})


def _wkid(value: Any) -> str:
    if not isinstance(value, CRS):
        return str(value)
    authority = value.to_authority(min_confidence=100)
    return authority[1] if authority else value.to_wkt("WKT1_ESRI")


TEXT = ValueFormat(str, lambda text, server: text)
NUMBER = ValueFormat("{:.15g}".format, _number)
YES_NO = options({True: "Yes", False: "No"})
SECONDS = ValueFormat(lambda value: in_seconds(duration(value, "A duration", zero=True)), _number)
MINUTES = ValueFormat(
    lambda value: f"{duration(value, 'A duration', zero=True) / SECOND / 60:.15g}",
    lambda text, server: dt.timedelta(minutes=_number(text)),
)
WKID = ValueFormat(_wkid, lambda text, server: number_or_text(text))
FORMULA = ValueFormat(Formula, TEXT.read)
AMOUNT = ValueFormat(
    lambda value: Formula(value) if isinstance(value, str) else NUMBER.write(value), WKID.read
)
FENCES = ValueFormat(as_geofences, lambda text, server: server.fences(text))
CONDITION = ValueFormat(as_condition, lambda text, server: server.condition(text))
NEW_DEFINITION = ValueFormat(NewDefinition, TEXT.read, NewDefinition(None))
DEFINITION = ValueFormat(DefinitionName, TEXT.read, DefinitionName(None))
AS_GIVEN = ValueFormat(
    lambda value: value, TEXT.read, None
)  # The node makes the value. None leaves the row out.


@dataclass(frozen=True)
class Parameter:
    """One box of a form."""

    label: str
    properties: str  # Its name in an export. One that has had several is "one|other".
    option: str | None  # The constructor's argument, or None if it has no bearing on the events.
    kind: ValueFormat = TEXT
    default: str | None = REQUIRED  # What a blank means, as text. None is None.
    _: KW_ONLY
    index: int | None = None  # Its place in the argument, if that is a tuple.

    def fill(self, settings: Mapping[str, Any]) -> dict[str, object]:
        value = settings.get(self.option or "")
        if self.index is not None and value is not None:
            value = value[self.index] if self.index < len(value) else None
        written = self.kind.unset if value is None else self.kind.write(value)
        return {} if written is None else {self.label: written}

    def read(self, typed: Typed, server: Server, found: dict[str, Any]) -> None:
        if self.option is None:
            return
        text, name = typed.text(self) or self.default, self.properties.partition("|")[0]
        if text is REQUIRED:
            raise InputError(f"Its property {name!r} is missing or empty.")
        try:
            value = None if text is None else self.kind.read(text, server)
        except InputError:
            raise
        except ValueError as error:
            raise InputError(f"Its property {name!r} {error}.") from None
        found[self.option] = value if self.index is None else (*found.get(self.option, ()), value)


class Branch(NamedTuple):
    """One answer to a Switch, and the boxes that the Manager then shows."""

    label: str
    parts: Sequence[Part] = ()
    spelling: str = ""  # In an export, if that is not its label.
    implies: Mapping[str, Any] = {}  # Arguments that the answer itself stands for.


@dataclass(frozen=True)
class Switch:
    """A box whose answer decides which others there are. An export keeps the values of the hidden ones too."""

    label: str
    properties: str
    answer: Callable[[Mapping[str, Any]], str]  # The label of the branch that a node's settings take.
    branches: Sequence[Branch]  # A blank means the first.

    def fill(self, settings: Mapping[str, Any]) -> dict[str, object]:
        branch = self._branch(self.answer(settings))
        return {self.label: branch.label} | _filled(branch.parts, settings)

    def read(self, typed: Typed, server: Server, found: dict[str, Any]) -> None:
        branch = self._branch(typed.text(self) or self.branches[0].label)
        found.update(branch.implies)
        for part in branch.parts:
            part.read(typed, server, found)

    def _branch(self, text: str) -> Branch:
        wanted = {"true": "yes", "false": "no"}.get(squeezed(text), squeezed(text))
        for branch in self.branches:
            if wanted in (squeezed(branch.label), squeezed(branch.spelling)):
                return branch
        labels = listed(branch.label for branch in self.branches)
        raise InputError(f"Its property {self.properties.partition('|')[0]!r} is none of {labels}.")


@dataclass(frozen=True)
class ParameterRows:
    """A box for each item of a dict, in order. An export has the keys in one property and the values in another."""

    label: str  # Each box is labelled "label: key".
    properties: str
    option: str
    kind: ValueFormat
    value_properties: str = ""

    def fill(self, settings: Mapping[str, Any]) -> dict[str, object]:
        items = settings[self.option].items()
        return {
            f"{self.label}: {key}": "" if value is None else self.kind.write(value) for key, value in items
        }

    def read(self, typed: Typed, server: Server, found: dict[str, Any]) -> None:
        items = typed.rows(self).items()
        found[self.option] = {key: self.kind.read(text, server) if text else None for key, text in items}


Part = Parameter | Switch | ParameterRows


class Form:
    """A processor's name in the Manager, and its boxes in order.

    Parameters
    ----------
    exported_as
        The middle of its `uri` in an export, as "one|other". By default its title. Empty if no export can be read.
    finish
        Turns what the boxes gave into the constructor's arguments, where they are not one for one.
    is_output, is_add_on
        On the server it is an output connector, or an add-on from Esri that must be deployed.
    """

    def __init__(
        self,
        title: str,
        *parts: Part,
        exported_as: str | None = None,
        finish: Callable[[dict[str, Any], Server], dict[str, Any]] | None = None,
        is_output: bool = False,
        is_add_on: bool = False,
    ) -> None:
        self.title, self.parts, self.is_output = title, parts, is_output
        self.export_names = {
            squeezed(name) for name in (title if exported_as is None else exported_as).split("|")
        }
        self._finish = finish
        self._notes = ("This is an add-on from Esri. Deploy it to the server first.",) * is_add_on

    def fill(
        self,
        settings: Mapping[str, Any],
        *,
        cannot: Mapping[str, object] | None = None,
        notes: Mapping[str, object] | None = None,
    ) -> Sheet:
        """The entry for a node with these settings. `cannot` and `notes` give each sentence with whether it applies."""
        said = (tuple(text for text, applies in (each or {}).items() if applies) for each in (cannot, notes))
        return Sheet(self.title, _filled(self.parts, settings), next(said), self._notes + next(said))

    def read(self, typed: Typed, server: Server) -> dict[str, Any]:
        """The constructor's arguments."""
        found: dict[str, Any] = {}
        for part in self.parts:
            part.read(typed, server, found)
        return found if self._finish is None else self._finish(found, server)

    def labels(self) -> dict[str, str]:
        """The label for each name that a property may have in an export."""
        labels: dict[str, str] = {}
        for part in _every_part(self.parts):
            labels |= dict.fromkeys(part.properties.split("|"), part.label)
            if isinstance(part, ParameterRows):
                labels[part.value_properties] = f"{part.label} (values)"
        return labels


def _filled(parts: Iterable[Part], settings: Mapping[str, Any]) -> dict[str, object]:
    return {label: value for part in parts for label, value in part.fill(settings).items()}


def _every_part(parts: Iterable[Part]) -> Iterator[Part]:
    for part in parts:
        yield part
        for branch in part.branches if isinstance(part, Switch) else ():
            yield from _every_part(branch.parts)


def new_definition(properties: str = "", label: str = "New GeoEvent Definition Name") -> Parameter:
    """The box for `definition=`, which most processors that change the schema have."""
    usual = "eventDefinitionName|newGeoEventDefinitionName|outputGEDName|outGedName|newdef"
    return Parameter(label, "|".join(filter(None, [properties, usual])), "definition", NEW_DEFINITION, None)
