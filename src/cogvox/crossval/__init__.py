"""Nested cross-validation: the analyses of a study, their models, and the one engine."""
