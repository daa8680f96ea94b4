"""Files and frames, as runs of rows whose cells are not yet typed."""
