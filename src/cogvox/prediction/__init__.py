"""A frozen model, and what it says about new people."""
