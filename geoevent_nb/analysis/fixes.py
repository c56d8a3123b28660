"""The name by which the Stepper changes a setting."""

from .settings import with_node_settings

reconfigured = with_node_settings
