"""Which cycles rest on constants that the machine's file marks as assumed.

An image has each instruction's cycles, but not the constants that the compiler made them of, and it may not
come from a compiler at all. So they are estimated here from the kind of instruction. A test compares each
estimate with what changing the constant does.
"""

from collections import Counter
from collections.abc import Iterator, Mapping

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
    cycles = Counter(outside)
    for key, by_instruction in _cycles_by_constant(image.code, machine):
        cycles[key] += int(executions @ by_instruction)
    assumed = Counter[str]()
    for key, count in cycles.items():
        behind = (key, *_ALSO_RESTS_ON.get(key, ()))
        names = [name for name in behind if machine.settings[name].status == "assumed"]
        if names and count:
            assumed[names[0]] += count
    declared = int(executions @ np.where(image.code["op"] == Op.SPEND, image.code["cycles"], 0))
    return Assumed(of, whole, dict(assumed.most_common()), declared)


def _cycles_by_constant(code: np.ndarray, machine: Machine) -> Iterator[tuple[str, np.ndarray]]:
    """For one execution of each instruction. A constant may come more than once."""
    ops, cycles = code["op"], code["cycles"].astype(np.int64)
    keys = np.full(len(code), "", object)
    for key, its_ops in _BY_OP.items():
        keys[np.isin(ops, its_ops)] = key
    for function in Function:
        if routine := function.meaning.scalar_cycles:
            keys[(ops == Op.COMPUTE) & (code["function"] == function)] = routine
    keys[(ops == Op.JUMP) & (code["b"] != ZERO)] = "core.return_cycles"
    for key in sorted(set(keys) - {""}):
        # An instruction may also wait for others, or take no cycle at all.
        yield key, np.minimum(cycles, machine[key]) * (keys == key)

    yield "core.task_entry_cycles", machine["core.task_entry_cycles"] * (ops == Op.END)  # one for each entry

    # What an access at a computed address takes beyond a plain one is first a wait, and then the indexing.
    wait = machine["core.address_cycles"]
    for key in ("core.load_cycles", "core.store_cycles"):
        excess = cycles - machine[key]
        has_waited = (keys == key) & (code["a"] != ZERO) & (excess >= wait)
        yield "core.address_cycles", wait * has_waited
        yield "core.index_cycles", np.minimum(excess - wait, machine["core.index_cycles"]) * has_waited
