"""A picture for each kind of node."""

from .base import Stage, View
from .enricher import EnricherView
from .enter_exit import EnterExitView
from .joiner import JoinerView
from .orphans import OrphansView
from .throttle import ThrottleView

VIEWS: tuple[type[View], ...] = (EnterExitView, JoinerView, ThrottleView, EnricherView, OrphansView)

__all__ = ["VIEWS", "Stage", "View"]
