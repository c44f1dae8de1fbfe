"""Is it real, how sure, which is better, and where in the brain."""
