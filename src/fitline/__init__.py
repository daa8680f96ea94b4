"""Linear regression for people who need an answer from a table."""
