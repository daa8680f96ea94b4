"""Media models, the returns of their channels, and budget plans."""
