"""Budget plans: the best split over channels, and plans compared."""
