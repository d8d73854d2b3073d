"""Opening a fixture, and comparing it with what was written down. It serves every set."""
