"""The parts of gmg_tuned. Read them in this order: places, routes, halos, smoother, levels."""
