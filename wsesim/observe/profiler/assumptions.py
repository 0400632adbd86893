"""Which cycles rest on constants that the machine's file marks as assumed."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from wsesim.image.contents import Image
from wsesim.image.functions import Function
from wsesim.image.isa import ZERO, Op
from wsesim.machine import Machine
from wsesim.observe.findings import Assumed

_BY_OP = {
    "core.alu_cycles": range(Op.ADD, Op.QUOTIENT),
    "core.divide_cycles": (Op.QUOTIENT, Op.REMAINDER),
    "core.float_cycles": (Op.COMPUTE, Op.CONVERT),
    "core.load_cycles": (Op.LOAD_16, Op.LOAD_32),
    "core.store_cycles": (Op.STORE_16, Op.STORE_32),
    "core.branch_cycles": (Op.BRANCH,),
    "core.jump_cycles": (Op.JUMP,),
    "core.call_cycles": (Op.CALL,),
    "core.task_exit_cycles": (Op.END,),
    "core.task_control_cycles": (Op.ACTIVATE, Op.UNBLOCK, Op.BLOCK),
    "core.timestamp_cycles": (Op.TIMESTAMP,),
    "core.configure_cycles": (*range(Op.SET_ROUTE, Op.RESUME), Op.READ_SETTING, Op.WRITE_SETTING),
    "vector.issue_cycles": (Op.VECTOR,),
}
# Where a die ends decides whether a wavelet pays for a crossing.
_ALSO_RESTS_ON = {"router.die_crossing_cycles": ("mesh.die_width", "mesh.die_height")}


def assumed_cycles(
    image: Image, machine: Machine, executions: np.ndarray, outside: Mapping[str, int], of: str, whole: int
) -> Assumed:
    """`executions` are by instruction, and `outside` has the cycles outside the cores by constant."""
    code, keys = image.code, np.full(len(image.code), "", object)
    for key, ops in _BY_OP.items():
        keys[np.isin(code["op"], ops)] = key
    for function in Function:
        if routine := function.meaning.scalar_cycles:
            keys[(code["op"] == Op.COMPUTE) & (code["function"] == function)] = routine
    keys[(code["op"] == Op.JUMP) & (code["b"] != ZERO)] = "core.return_cycles"
    is_indexed = np.isin(keys, ("core.load_cycles", "core.store_cycles")) & (code["a"] != ZERO)
    indexing = np.clip(code["cycles"] - machine["core.load_cycles"], 0, machine["core.index_cycles"])
    cycles = Counter(outside)
    cycles["core.index_cycles"] += int(executions[is_indexed] @ indexing[is_indexed].astype(int))
    for key in sorted(set(keys) - {""}):
        chosen = keys == key  # an instruction may also wait for others, or take no cycle at all
        cycles[key] += int(executions[chosen] @ np.minimum(code["cycles"][chosen], machine[key], dtype=int))
    assumed = Counter[str]()
    for key, count in cycles.items():
        names = [
            name for name in (key, *_ALSO_RESTS_ON.get(key, ())) if machine.settings[name].status == "assumed"
        ]
        if names and count:
            assumed[names[0]] += count
    declared = int(executions @ np.where(code["op"] == Op.SPEND, code["cycles"], 0).astype(int))
    return Assumed(of, whole, dict(assumed.most_common()), declared)
