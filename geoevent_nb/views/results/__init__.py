"""How each result shows itself. Its `_repr_html_`, `figure` or `save` imports from here when it is called."""
