"""The elastic-net path solver. `solver` is the way in."""
