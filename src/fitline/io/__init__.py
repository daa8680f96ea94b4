"""Files and frames to typed batches, and the account of their rows and columns."""
