"""Text with ${field} in it, as GeoEvent's Message Formatter takes it."""

from __future__ import annotations

import re

import pyarrow as pa
import pyarrow.compute as pc

from ..model.columns import Column
from ..model.definition import Definition
from ..model.errors import InputError
from ..model.fields import STRING, TEXT
from .tree import PROPERTIES, Name, call
from .values import Value

_LINE_BREAKS = "[\n\v\f\r\x1c-\x1e\x85\u2028\u2029]+"  # All that str.splitlines breaks at.


class Template:
    """A parsed message. `names` has the field in each ${}. With `one_line`, a value's line breaks become spaces."""

    def __init__(self, text: object, option: str, *, one_line: bool = False) -> None:
        if not isinstance(text, str):
            raise InputError(f"{option} must be text, such as 'Bus ${{id}} is late', not {text!r}.")
        pieces = re.split(r"\$\{([^{}]*)\}", text)
        self.text, self.names = text, [name.strip() for name in pieces[1::2]]
        self._between, self._option, self._one_line = pieces[::2], option, one_line
        if "" in self.names or any("${" in piece for piece in self._between):
            raise InputError(f"{option} has a ${{ with no field, or no closing brace. Write ${{field}}.")

    def bind(self, definition: Definition) -> dict[str, Value]:
        """Each name's value as text. A name that the definition lacks is an error."""
        return {name: self._value(name, definition) for name in self.names}

    def _value(self, name: str, definition: Definition) -> Value:
        try:
            return Value(call(PROPERTIES[name]) if name in PROPERTIES else Name(name), definition, STRING)
        except InputError as error:
            raise InputError(f"Its {self._option} has ${{{name}}}, and {error}") from None

    def fill(self, values: dict[str, str | None]) -> str:
        texts = [values[name] or "" for name in self.names]
        texts = [re.sub(_LINE_BREAKS, " ", each) for each in texts] if self._one_line else texts
        return "".join(piece + text for piece, text in zip(self._between, [*texts, ""], strict=True))

    def fill_columns(self, values: dict[str, Column], length: int) -> Column:
        """`fill` for every row."""
        nothing = pa.scalar("", pa.large_string())
        parts = [pa.repeat(pa.scalar(self._between[0], pa.large_string()), length)]
        for name, piece in zip(self.names, self._between[1:], strict=True):
            texts = pa.array(values[name]).cast(pa.large_string()).fill_null(nothing)
            texts = pc.replace_substring_regex(texts, _LINE_BREAKS, " ") if self._one_line else texts
            parts += [texts, pa.scalar(piece, pa.large_string())]
        return TEXT.__from_arrow__(pc.binary_join_element_wise(*parts, nothing))
