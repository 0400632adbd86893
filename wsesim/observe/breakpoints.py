"""Finding the cycle in which a PE enters a state, from the outside and without overshooting."""

import numpy as np

from wsesim.engine.wafer import Wafer
from wsesim.image.isa import Op
from wsesim.observe.code_index import CodeIndex


class StateBreakpoint:
    """Hit in the cycle in which one of the chosen PEs begins a state, before any of the state's code."""

    def __init__(self, wafer: Wafer, name: str, chosen: np.ndarray) -> None:
        self._y, self._x = np.nonzero(chosen)
        self._pcs, self._ready = wafer.tiles["pc"], wafer.tiles["ready"]
        # The extra element is for NONE, the address of a core between tasks.
        self._is_entry = np.append(CodeIndex(wafer.image).state_entries(name), False)
        jumps = wafer.image.code[wafer.image.code["op"] == Op.BRANCH]
        self._notice = max(min(jumps["taken_cycles"][self._is_entry[jumps["target"]]].tolist(), default=1), 1)

    def next_look(self, cycle: int, idle_until: int) -> int:
        """No hit lies between `cycle` and the result, since the jump into a state shows while it lasts."""
        ready = self._ready[self._entering()]
        return int(ready[ready > cycle].min(initial=max(cycle, idle_until) + self._notice))

    def hits(self, cycle: int) -> list[tuple[int, int]]:
        y, x = self._entering()
        is_due = self._ready[y, x] == cycle
        return list(zip(x[is_due].tolist(), y[is_due].tolist(), strict=True))

    def _entering(self) -> tuple[np.ndarray, np.ndarray]:
        here = self._is_entry[self._pcs[self._y, self._x]]
        return self._y[here], self._x[here]
