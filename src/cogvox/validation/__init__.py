"""Nested cross-validation: folds, plans, in-fold steps and metrics."""
