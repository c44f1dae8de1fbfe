"""From the participants, their targets and their features to a checked `Cohort`."""
