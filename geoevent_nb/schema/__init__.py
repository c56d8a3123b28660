"""What a table's columns mean (`inference`), and the feed that they make (`casting`)."""
