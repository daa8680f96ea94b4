"""The fitted model: inference, intervals, diagnostics and its file format."""
