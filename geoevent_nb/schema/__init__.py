"""Finding the track id, the time and the geometry in a user's own table."""
