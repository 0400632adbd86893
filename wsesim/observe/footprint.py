"""What each kernel uses of a PE."""

from typing import Any

from wsesim.image.contents import Image
from wsesim.image.isa import QUEUE_TASKS
from wsesim.machine import Machine


def footprint(image: Image, machine: Machine) -> list[dict[str, Any]]:
    return [
        {
            "kernel": kernel.name,
            "pes": int((image.placement == number).sum()),
            "data_bytes": kernel.object_bytes + machine["sram.runtime_data_bytes"],
            "code_bytes": kernel.code_bytes + machine["sram.runtime_code_bytes"],
            "symbols": {s.name: {"address": s.address, "bytes": s.bytes} for s in kernel.symbols.values()},
            "colors": sorted(image.switches),
            "input_queues": sorted(kernel.input_colors),
            "output_queues": sorted(kernel.output_colors),
            "microthreads": sorted(kernel.microthreads),
            "local_tasks": {
                slot: name for slot, name in sorted(kernel.task_names.items()) if slot < QUEUE_TASKS
            },
            "data_tasks": {
                s - QUEUE_TASKS: name for s, name in sorted(kernel.task_names.items()) if s >= QUEUE_TASKS
            },
            "control_tasks": dict(kernel.control_task_names),
            "states": [name for states in kernel.state_machines for name in states.names.values()],
            "routines": dict(kernel.routines),
        }
        for number, kernel in enumerate(image.kernels)
    ]
