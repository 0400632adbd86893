"""The compiled simulator: a tile's router and core, and the drivers that schedule tiles."""
