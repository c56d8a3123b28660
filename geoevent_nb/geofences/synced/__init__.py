"""Fences that a feed makes and moves. `service/synced_fences.py` is the node that holds them."""
