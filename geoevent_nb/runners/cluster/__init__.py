"""A replay on Dask. docs/cluster.md describes the stages."""

from .driver import replay_on_cluster

__all__ = ["replay_on_cluster"]
