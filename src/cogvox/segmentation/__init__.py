"""From a T1 scan to tissue maps."""
