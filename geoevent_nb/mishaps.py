"""What befalls a running server. Give one, or a list, as `mishap=`. docs/guides/mishaps.md shows them at work."""

from .runners.mishaps.kinds import Late, LateBatch, Mishap, NoFences, NoGeometry, Repeats, Restart, Stall

__all__ = ["Late", "LateBatch", "Mishap", "NoFences", "NoGeometry", "Repeats", "Restart", "Stall"]
