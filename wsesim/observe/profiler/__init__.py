"""From the arrays that the engine fills to a `Profile`."""
