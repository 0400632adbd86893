"""Studies made with wsesim. Run a package of them from the root of a clone, with `python -m`."""
