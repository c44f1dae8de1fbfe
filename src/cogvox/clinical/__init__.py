"""Clinical scores and conversion to dementia."""
