"""Printing to a terminal or a pipe."""

from __future__ import annotations

import re
import sys
from typing import TextIO


def say(text: str, stream: TextIO | None = None) -> None:
    """A label may hold control characters, or letters that a Windows pipe cannot encode."""
    stream = stream or sys.stdout
    encoding = stream.encoding or "utf-8"
    text = re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text)
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
