"""A wafer in motion. base.py runs it, and the other modules add to that."""
