"""A module for each kind of file that `write_feed` writes. Each is given the feed's parts, and a draft to fill."""
