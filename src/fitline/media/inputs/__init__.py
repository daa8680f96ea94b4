"""From a marketer's table and options to the cells of a market."""
