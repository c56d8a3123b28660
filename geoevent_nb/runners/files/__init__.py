"""Replays from files to files, in this process or on Dask. docs/guides/cluster.md says how they work."""
