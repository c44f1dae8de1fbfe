"""Starting, reaching and feeding Dask's workers."""
