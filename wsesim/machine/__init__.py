"""Machine specifications: the constants, their ranges and the TOML files that hold them."""

from wsesim.machine.files import load_machine, machine_names
from wsesim.machine.spec import CONSTANTS, Machine

__all__ = ["CONSTANTS", "Machine", "load_machine", "machine_names"]
