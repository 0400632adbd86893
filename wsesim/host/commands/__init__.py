"""How the host's copies and launches reach a simulation: in which order, and at what time."""
