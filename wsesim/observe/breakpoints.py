"""Finding the cycle in which a PE enters a state, from the outside and without overshooting."""

from collections.abc import Callable

import numpy as np

from wsesim.image.contents import Image
from wsesim.image.isa import Op
from wsesim.observe.code_index import CodeIndex


class StateBreakpoint:
    """Hit in the cycle in which one of the chosen PEs begins a state, before any of the state's code."""

    def __init__(
        self, image: Image, field: Callable[[str], np.ndarray], name: str, chosen: np.ndarray
    ) -> None:
        """`field` gives one of all tiles."""
        self._y, self._x = np.nonzero(chosen)
        self._field = field
        # The extra element is for NONE, the address of a core between tasks.
        self._is_entry = np.append(CodeIndex(image).state_entries(name), False)
        jumps = image.code[image.code["op"] == Op.BRANCH]
        self._notice = max(min(jumps["taken_cycles"][self._is_entry[jumps["target"]]].tolist(), default=1), 1)

    def next_look(self, cycle: int, idle_until: int) -> int:
        """No hit lies between `cycle` and the result, since the jump into a state shows while it lasts."""
        ready = self._field("ready")[self._entering()]
        return int(ready[ready > cycle].min(initial=max(cycle, idle_until) + self._notice))

    def hits(self, cycle: int) -> list[tuple[int, int]]:
        y, x = self._entering()
        is_due = self._field("ready")[y, x] == cycle
        return list(zip(x[is_due].tolist(), y[is_due].tolist(), strict=True))

    def _entering(self) -> tuple[np.ndarray, np.ndarray]:
        here = self._is_entry[self._field("pc")[self._y, self._x]]
        return self._y[here], self._x[here]
