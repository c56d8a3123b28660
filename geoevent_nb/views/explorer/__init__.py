"""What the Explorer draws, as plain data and pictures."""
