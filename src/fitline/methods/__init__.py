"""Each way to fit: from encoded rows, through a solver, to a model."""
