"""Machine specifications: the constants, their ranges and the TOML files that hold them."""

from wsesim.machine.files import DEFAULTS, FAMILIES, load_machine, machine_names
from wsesim.machine.spec import Machine

__all__ = ["DEFAULTS", "FAMILIES", "Machine", "load_machine", "machine_names"]
