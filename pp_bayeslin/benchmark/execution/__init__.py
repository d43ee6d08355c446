"""Making runs: each in a process that can be stopped, on this machine or on a Dask cluster."""
