"""What benchmark.py runs besides the bundled programs."""
