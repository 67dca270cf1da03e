"""Worker processes, and the local and Dask execution of a plan."""
