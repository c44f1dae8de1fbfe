"""Maps and scans: their formats, whose they are, and what is cached of them."""
