"""The output folder, and all that a run keeps or publishes there."""
