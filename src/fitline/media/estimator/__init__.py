"""The Bayesian estimator behind `fit(channels=…)`."""
