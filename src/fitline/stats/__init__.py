"""Sufficient statistics, which merge, and the kernels that compute them."""
