"""Any input as a dataset: rows that can be read again, here, on Dask or on a GPU."""
