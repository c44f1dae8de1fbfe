"""Dask work: the cluster, ingest, units and aggregation."""
