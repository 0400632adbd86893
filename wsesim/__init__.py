"""wsesim: a cycle-accurate simulator of wafer-scale PE meshes. `__init__.pyi` lists the public API."""

import lazy_loader

# Each name is imported on first use, so that the command line starts at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
