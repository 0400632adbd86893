"""A layout's routes: colors for its channels, the routers' settings, and the checks of them."""
