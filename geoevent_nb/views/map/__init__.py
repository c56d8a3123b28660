"""What any of our maps draws, as plain data: symbols, fences, tracks, and the part of the world in view."""
