"""A module for each kind of file that `write_feed` writes. Each is given a draft to fill."""
