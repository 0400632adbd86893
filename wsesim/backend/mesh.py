"""From a mesh's program to its image: colors, routes, tasks, SRAM, instructions, and linking."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from wsesim.backend import tasks
from wsesim.backend.inlining import inline_calls
from wsesim.backend.ir import TaskKind
from wsesim.backend.link import Linked
from wsesim.backend.memcpy import find_streams
from wsesim.backend.program import Kernel, Program
from wsesim.backend.routing.colors import resolve_channels
from wsesim.backend.routing.routes import Routes
from wsesim.backend.routing.swaps import find_swaps
from wsesim.backend.select import Places, select
from wsesim.backend.sram import check_sram, lay_out
from wsesim.backend.tidy import tidy
from wsesim.backend.timing import Usage, charge_cycles
from wsesim.errors import CompileError, Source
from wsesim.image import isa
from wsesim.image.contents import Entry, Image, KernelImage, States
from wsesim.image.debug import Agreement
from wsesim.image.isa import TaskTable
from wsesim.machine import Machine
from wsesim.machine.spec import MAX_SIDE


def check_mesh(width: int, height: int, machine: Machine, source: Source) -> None:
    """A front end calls this first, before it spends any memory on each PE."""
    if machine.family != "mesh":
        raise CompileError(f"a layout needs a mesh, and {machine.name} is none", "use wse3", source)
    if machine.has_room_for(width, height):
        return
    (columns, rows), origin = machine.room, (machine["mesh.origin_x"], machine["mesh.origin_y"])
    rule = f"{width} x {height} PEs do not fit on the {columns} x {rows} of {machine.name}"
    fix = "use a smaller layout or several wafers, as in wse3x4, or raise mesh.width and mesh.height"
    if max(width, height) > MAX_SIDE:
        fix = f"use at most {MAX_SIDE:,} columns and rows, which is the limit on any machine"
    elif any(origin):
        rule += f" that start at the layout's origin {origin}"
        fix = "use a smaller layout or more wafers, or lower mesh.origin_x and mesh.origin_y"
    raise CompileError(rule, fix, source)


def compile_program(program: Program, machine: Machine) -> Image:
    """The program is used up: its channels become colors, and its kernels gain procedures."""
    swaps = find_swaps(program, machine)
    resolve_channels(program, swaps, machine)
    routes = Routes(program, machine, swaps)
    kernels = [_CompiledKernel(kernel, machine) for kernel in program.kernels]
    if machine["core.data_tasks_by_color"] and not program.is_raw:
        for each_kernel in program.kernels:
            tasks.warn_of_rival_readers(each_kernel, machine)
    inline_calls(program, machine)
    for kernel in kernels:
        kernel.choose_instructions(machine)
    try:
        linked = Linked([(each.codes, each.first_register) for each in kernels], program.most_instructions)
    except CompileError as error:  # a program that is too large has no line of its own
        error.source = error.source or program.kernels[0].source
        raise
    for kernel in kernels:
        kernel.locate(linked)
        check_sram(kernel.image, machine)
    rewritten = routes.check()
    linked.debug.terms = program.terms
    for each in program.agreements:
        registers = {k: (linked.numbers[k][each.count], linked.numbers[k][each.hash]) for k in each.calls}
        linked.debug.agreements.append(Agreement(each.groups, registers, each.calls))
    image = Image(
        machine=machine,
        kernels=[kernel.image for kernel in kernels],
        placement=program.placement,
        code=linked.code,
        vector_operations=linked.vector_operations,
        registers=linked.registers,
        debug=linked.debug,
        switches=routes.switches,
        halted=routes.halted,
        rewritten=rewritten,
        filters=routes.filters,
        swaps=swaps,
        is_raw=program.is_raw,
    )
    image.streams = find_streams(program, image)
    return image


class _CompiledKernel:
    """A kernel with its instructions, which still lack their addresses."""

    def __init__(self, kernel: Kernel, machine: Machine) -> None:
        self._kernel = kernel
        tasks.check_queues(kernel, machine)
        tasks.check_control_tasks(kernel, machine)
        self._control_tasks = tasks.control_tasks(kernel)
        self._slots = tasks.choose_slots(kernel, machine)
        self._entries = {slot: task.procedure for task, slot in self._slots.items() if task.procedure}
        self._symbols, data_bytes = lay_out(kernel.storage)
        self.image = KernelImage(
            kernel.name,
            self._table(),
            {symbol.name: symbol for symbol in self._symbols.values()},
            data_bytes,
            input_colors={queue.id: queue.colors for queue in kernel.queues if queue.is_input},
            output_colors={queue.id: queue.colors for queue in kernel.queues if not queue.is_input},
            task_names={slot: task.name for task, slot in self._slots.items() if task.procedure},
            control_task_names={id: task.name for id, task in self._control_tasks.items()},
            blocked=sum(task.is_blocked << slot for task, slot in self._slots.items()),
            activated=sum(task.is_activated << slot for task, slot in self._slots.items()),
            pointers={name: storage.name for name, storage in kernel.pointers.items()},
            microthreads=tasks.find_microthreads(kernel, machine),
            routines=kernel.routines,
        )
        check_sram(self.image, machine)  # now, since the linker's tables cannot hold just any address
        if handlers := tasks.tasks_of(kernel, TaskKind.TEARDOWN):
            dispatcher = self._entries[isa.TEARDOWN_TASK] = tasks.teardown_dispatcher(handlers)
            kernel.procedures.insert(kernel.procedures.index(dispatcher.callees[0]), dispatcher)  # type: ignore[arg-type]
            self.image.task_names[isa.TEARDOWN_TASK] = "teardown"

        arguments = max((len(export.parameters) for export in kernel.exports.values()), default=0)
        self.first_register = isa.FIRST_ARGUMENT + arguments

    def choose_instructions(self, machine: Machine) -> None:
        addresses = {storage: symbol.address for storage, symbol in self._symbols.items()}
        places, usage = Places(addresses, self.image.data_bytes, self._slots), Usage(self._kernel.procedures)
        self.codes = select(self._kernel.procedures, places)
        self.image.code_bytes = sum(charge_cycles(code, usage, places, machine) for code in self.codes)
        for code in self.codes:
            tidy(code, usage, places)
        for storage, symbol in self._symbols.items():
            self.image.symbols[symbol.name] = replace(symbol, is_object=usage.is_object(storage))

    def _table(self) -> np.ndarray:
        kernel, table = self._kernel, TaskTable.zeros(())
        table["main_priority"] = kernel.main_priority
        table["urgent"] = sum(task.is_urgent << slot for task, slot in self._slots.items())
        table["teardown_colors"] = np.iinfo(np.uint32).max * kernel.handles_teardowns
        for handler in tasks.tasks_of(kernel, TaskKind.TEARDOWN):
            table["teardown_colors"] |= 1 << int(handler.id or 0)
        for queue in kernel.queues:
            if queue.is_input and (isa.QUEUE_TASKS + queue.id in self._entries or self._control_tasks):
                table["listening"] |= 1 << queue.id
        return table

    def locate(self, linked: Linked) -> None:
        """Enter in the image what the linker has decided."""
        image, addresses = self.image, linked.addresses
        control_entries = {id: task.procedure for id, task in self._control_tasks.items() if task.procedure}
        for name, entries in (("entries", self._entries), ("control_entries", control_entries)):
            image.table[name] = isa.NONE
            image.table[name][list(entries)] = [addresses[procedure] for procedure in entries.values()]
        for name, export in self._kernel.exports.items():
            image.exports[name] = Entry(
                addresses[export.procedure], export.parameters, export.procedure.source
            )
        for machine in self._kernel.state_machines:
            starts = {name: addresses[label] for name, label in machine.entries.items()}
            image.state_machines.append(
                States(machine.variable.name, machine.names, machine.transitions, starts)
            )
        variables = (image.symbols[states.variable].address for states in image.state_machines)
        image.table["state_address"] = next(variables, isa.NONE)
