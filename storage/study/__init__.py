"""The study file: reading it, drafting one, and what results may say of it."""
