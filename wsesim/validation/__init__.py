"""The comparison of simulated cycles with published ones. docs/accuracy.md gives the outcome."""

from collections.abc import Sequence
from dataclasses import replace

from wsesim.errors import InputError, suggest
from wsesim.validation import copies, glow, hardware_fabric, ipu, simulated_fabric, single_pe, stencils
from wsesim.validation.data_set import DataSet, Origin

MODULES = (single_pe, simulated_fabric, stencils, hardware_fabric, copies, glow, ipu)
"""Each has a function `data_sets()`."""


def data_sets(names: Sequence[str] = (), quick: bool = False) -> list[DataSet]:
    """Those with these names, or else all, with hardware first."""
    found = [data_set for module in MODULES for data_set in module.data_sets()]
    known = list(dict.fromkeys(data_set.name for data_set in found))
    wanted = [name.lower().replace("_", "-") for name in names] or known
    for name in wanted:
        if name not in known:
            raise InputError(f"there is no data set '{name}'", suggest(name, known))
    if quick:
        found = [replace(data_set, cases=[c for c in data_set.cases if c.quick]) for data_set in found]
    chosen = [data_set for data_set in found if data_set.name in wanted and data_set.cases]
    origins = list(Origin)
    return sorted(chosen, key=lambda data_set: (origins.index(data_set.origin), known.index(data_set.name)))
