"""A replay on Dask. docs/guides/cluster.md says how events are divided."""

from .driver import replay_on_cluster

__all__ = ["replay_on_cluster"]
