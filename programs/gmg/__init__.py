"""GLOW, a geometric multigrid solver for Poisson's equation on the unit cube."""
