"""What the Stepper shows at each moment of a replay, as plain data for the renderer in static/."""
