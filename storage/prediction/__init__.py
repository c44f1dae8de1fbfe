"""The parts of a saved model's file, and the new people that it is asked about."""
