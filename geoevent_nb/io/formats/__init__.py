"""One reader for each file format. Each gives `Table`s, and knows nothing of tracks or clocks."""
