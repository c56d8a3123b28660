"""What a widget shows in place of itself, while `geoevent-nb page` runs its notebook."""

from __future__ import annotations

import os

from ..views.markup import Markup
from ..views.page import FOR_A_PAGE, PAGE_PART


def is_for_a_page() -> bool:
    return FOR_A_PAGE in os.environ


def show_in_page(part: Markup, *, hides_code: bool = False) -> None:
    """With `hides_code` the page leaves out the cell's code, as that would give an answer away."""
    from IPython.display import display

    display({PAGE_PART: {"html": part, "hidesCode": hides_code}}, raw=True)
