"""The mergeable summary of rows, and the places where it can be computed."""
