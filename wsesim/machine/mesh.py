"""Every constant of a mesh machine, with its meaning and its range.

To add one, add a row with a `default`. The machine files need a line only where the value is another one.
"""

from wsesim.machine.spec import MAX_SIDE, Constant

_SLOWEST_LINK = 100_000  # cycles
_MOST_WAFERS = 256  # along an axis


def _width(meaning: str) -> Constant:
    return Constant(f"Elements in one SIMD group of {meaning}", 1, 32, power_of_two=True)


def _origin(line: str) -> Constant:
    meaning = f"The {line} in which a layout starts, counted over all wafers"
    return Constant(meaning, 0, _MOST_WAFERS * MAX_SIDE, default=0)


def _word_cycles(stage: str, default: float) -> Constant:
    return Constant(f"Cycles for each word of a copy {stage}", kind=float, default=default)


CONSTANTS: dict[str, Constant] = {
    "clock_mhz": Constant("Clock rate; only turns cycles into seconds", 1, 100_000, float),
    "system.wafers_x": Constant("Wafers from west to east", 1, _MOST_WAFERS, default=1),
    "system.wafers_y": Constant("Wafers from north to south", 1, _MOST_WAFERS, default=1),
    "mesh.width": Constant("PEs of a wafer from west to east", 1, MAX_SIDE),
    "mesh.height": Constant("PEs of a wafer from north to south", 1, MAX_SIDE),
    "mesh.die_width": Constant("Columns of PEs on one die", 1, 4096),
    "mesh.die_height": Constant("Rows of PEs on one die", 1, 4096),
    "mesh.origin_x": _origin("column"),
    "mesh.origin_y": _origin("row"),
    "seam.crossing_cycles": Constant(
        "Added to a hop, and to its credit, from one wafer to the next", 0, _SLOWEST_LINK, default=2000
    ),
    "seam.word_cycles": Constant("From one wavelet to the next on such a link", 1, default=27),
    "defects.percent": Constant("The chance that a core is defective, in percent", 0, 25, float, default=0),
    "defects.seed": Constant("Chooses which cores those are", 0, 2**32 - 1, default=0),
    "defects.detour_cycles": Constant(
        "Added to a hop for each row of cores that it must pass because of them", 0, 100, default=1
    ),
    "sram.bytes": Constant("SRAM of a PE, for code and data", 256, 1 << 24),
    "sram.banks": Constant("Banks; each serves one read a cycle", 1, 8, power_of_two=True, in_engine=True),
    "sram.bank_bytes": Constant(
        "Bytes before the address moves on to the next bank", 2, 16, power_of_two=True, in_engine=True
    ),
    "sram.runtime_data_bytes": Constant("Data of the vendor's runtime on every PE", 0, 1 << 24),
    "sram.runtime_code_bytes": Constant("Code of the vendor's runtime on every PE", 0, 1 << 24),
    "sram.instruction_bytes": Constant("Size of an instruction, for the estimate of code", 1, 64),
    "sram.operand_bytes": Constant("A constant descriptor, which lies among the code", 0, 64),
    "sram.fifo_align_bytes": Constant("A FIFO starts at a multiple of this", 4, 4096, power_of_two=True),
    "compiler.inline_operations": Constant("A function of at most so many is inlined", 0, 1000, default=50),
    "compiler.unroll_instructions": Constant(
        "A loop that unrolls to at most so many is unrolled", 0, 10_000, default=256
    ),
    "core.alu_cycles": Constant("An integer operation or a register move", 1),
    "core.float_cycles": Constant(
        "From a scalar operation on floats to one that reads its result", 1, in_engine=True
    ),
    "core.divide_cycles": Constant("A division, a remainder or a square root", 1),
    "core.maths_cycles": Constant("exp, log, sin, cos, tanh or a power", 1),
    "core.load_cycles": Constant("A scalar load", 1),
    "core.store_cycles": Constant("A scalar store", 1),
    "core.index_cycles": Constant("Added to a load or a store whose index is known only at run time"),
    "core.address_cycles": Constant("Wait between working out an address and using it", default=2),
    "core.reload_cycles": Constant("Wait between writing to memory and reading that again", default=2),
    "core.branch_cycles": Constant("A comparison and a branch that is not taken", 1),
    "core.jump_cycles": Constant("A comparison and a branch that is taken", 1),
    "core.switch_cycles": Constant("A jump through a table, for four or more cases", 1, default=12),
    "core.call_cycles": Constant("A call of a function that is not inlined", 1),
    "core.return_cycles": Constant("The return from it", 1),
    "core.loop_cycles": Constant("Counting, comparing and branching at the end of a pass over a range", 1),
    "core.map_cycles": Constant("Added to each pass of @map or of a loop over a vector"),
    "core.task_entry_cycles": Constant("From picking a task to its first instruction", 1, in_engine=True),
    "core.task_exit_cycles": Constant("From a task's last instruction to picking the next", 1),
    "core.task_control_cycles": Constant("Activating, blocking or unblocking a task", 1),
    "core.timestamp_cycles": Constant("Reading the cycle counter into memory", 1),
    "core.coordinate_cycles": Constant("Asking CSL's library for the PE's column or row", default=5),
    "core.teardown_cycles": Constant("The runtime's search for the colors that are torn down", default=20),
    "core.configure_cycles": Constant("Writing a route, a switch or a queue's color, or a flush", 1),
    "core.first_local_task": Constant("Lowest id of a local task", 0, 28),
    "core.microthreads": Constant("Microthreads beside the main thread", 1, 8),
    "core.named_microthreads": Constant(
        "An operation can name another microthread than its queue's", kind=bool
    ),
    "core.data_tasks_by_color": Constant(
        "A data task has its color for an id, among the local ones", kind=bool
    ),
    "vector.issue_cycles": Constant("The least time from one vector operation's issue to the next", 1),
    "vector.operand_cycles": Constant("Loading one dimension of an operand into a descriptor register"),
    "vector.settle_cycles": Constant("Wait between the last such load and the issue"),
    "vector.rebind_cycles": Constant("Added to such a load if the descriptor must first be put together", 1),
    "vector.option_cycles": Constant("Added again if it has options, such as async", default=4),
    "vector.field_cycles": Constant("Setting a descriptor's address, length or stride", default=0),
    "vector.map_least_cycles": Constant("The least time of a vector operation within @map", default=4),
    "vector.default_priority": Constant(
        "Of a microthread in CSL: 0 is low, 2 medium and 4 high", 0, 7, default=4
    ),
    "vector.start_cycles": Constant("From issuing a fabric operation to its first wavelet", in_engine=True),
    "vector.eager_words": Constant(
        "A send on a microthread holds the core for up to so many of its words", default=0, in_engine=True
    ),
    "vector.completion_cycles": Constant(
        "From a microthread's last wavelet to its completion", 1, in_engine=True
    ),
    "vector.paired_moves": Constant(
        "A plain send and a plain receive can share a cycle", kind=bool, in_engine=True
    ),
    "vector.two_inputs": Constant("An operation can read two input queues", kind=bool),
    "vector.warns_of_odd_forward": Constant(
        "A move of an odd number of 16-bit elements between queues draws a warning", kind=bool, default=False
    ),
    "vector.wide_burst_groups": Constant(
        "SIMD groups of over 8 bytes that run back to back at full rate", in_engine=True
    ),
    "vector.wide_rest_eighths": Constant(
        "Eighths of a cycle added to each further one", 0, 64, in_engine=True
    ),
    "vector.free_traffic_bytes": Constant(
        "Bytes that an operation can read in a cycle at full rate; one written counts as two",
        default=0,
        in_engine=True,
    ),
    "vector.traffic_rest_thousandths": Constant(
        "Thousandths of a cycle added for each further byte", 0, 1000, default=0, in_engine=True
    ),
    "vector.width_32": _width("a 32-bit move, add, subtract, negation or logic operation"),
    "vector.multiply_width_32": _width("a 32-bit multiply or multiply-add"),
    "vector.compare_width_32": _width("a 32-bit maximum or minimum"),
    "vector.width_16": _width("a 16-bit operation other than those two"),
    "vector.compare_width_16": _width("a 16-bit maximum or minimum"),
    "router.colors": Constant("Routable colors", 1, 32),
    "router.switch_colors": Constant("Colors that have switch positions", 0, 31, list, in_engine=True),
    "router.filters": Constant("The colors of one router that can have a filter", 0, 32),
    "router.several_inputs": Constant(
        "A route may listen to several sides at once", kind=bool, in_engine=True
    ),
    "router.switch_both_sides": Constant(
        "A switch position can change both rx and tx", kind=bool, in_engine=True
    ),
    "router.color_swap": Constant("A router can take a color as its twin", kind=bool),
    "router.hop_cycles": Constant("From one router to the next", 1, _SLOWEST_LINK),
    "router.die_crossing_cycles": Constant(
        "Added to a hop, and to a launch's way, from one die to the next", 0, _SLOWEST_LINK
    ),
    "router.credit_cycles": Constant(
        "Until a router learns of room in the next one's buffer", 1, _SLOWEST_LINK
    ),
    "router.buffer_words": Constant("Wavelets that a router holds for each color and link", 2, 64),
    "router.burst_words": Constant("Wavelets that a link carries back to back before it rests", 1, 1024),
    "router.rest_cycles": Constant("Length of that rest; 0 for a link that never rests"),
    "router.to_router_cycles": Constant(
        "The ramp, from an output queue into the router", 1, 32, in_engine=True
    ),
    "router.to_core_cycles": Constant(
        "The ramp, from the router out of an input queue", 1, 32, in_engine=True
    ),
    "queues.input_words": Constant("Depth of each input queue", 2, 64, list, items=(1, 8)),
    "queues.output_words": Constant("Depth of each output queue", 2, 64, list, items=(1, 8)),
    "queues.flush": Constant("A queue can report that it is empty", kind=bool),
    "host.launch_cycles": Constant(
        "From the end of one launch to the start of the next on PE (0, 0)", 1, 100_000
    ),
    "host.skew_x_cycles": Constant("How much later a launch reaches each further column"),
    "host.skew_y_cycles": Constant("How much later a launch reaches each further row"),
    "host.timed_copies": Constant(
        "Copies take time, by the constants that follow; SdkRuntime turns it on", kind=bool, default=False
    ),
    "host.channels": Constant(
        "I/O channels of a wafer, each for a band of rows; cslc sets it", 1, 16, default=1
    ),
    "host.copy_cycles": Constant("The least that a copy takes", 0, 10**9, default=1360),
    "host.transaction_cycles": Constant("The least, if the host waits for it", 0, 10**9, default=175_000),
    "host.launch_wait_cycles": Constant("Added to a launch that the host waits for", 0, 10**9, default=0),
    "host.skew_north_cycles": Constant("How much later a command reaches each row to the north", default=2),
    "host.link_word_cycles": _word_cycles("on the host's link, which all channels share", 0.38),
    "host.channel_in_cycles": _word_cycles("on a channel to the PEs", 4),
    "host.channel_out_cycles": _word_cycles("on a channel to the host", 4),
    "host.out_hop_cycles": _word_cycles("added to that, for each hop to the east edge", 0.1),
    "host.row_word_cycles": _word_cycles("in one row of PEs", 10.8),
    "host.pe_out_cycles": _word_cycles("that one PE sends to the host", 60),
    "host.stream_colors": Constant("Colors on which the host can stream, each way", 0, 16),
    "host.stream_buffer_words": Constant(
        "Words of a stream that can wait before a full input queue", 0, 10**9, default=2
    ),
    "host.reserved_colors": Constant("Colors of the vendor's host runtime", 0, 31, list),
    "host.reserved_tasks": Constant("Its local tasks", 0, 31, list),
    "host.reserved_control_tasks": Constant("Its control tasks", 0, 63, list),
    "host.reserved_input_queues": Constant("Its input queues", 0, 7, list),
    "host.reserved_output_queues": Constant("Its output queues", 0, 7, list),
    "host.reserved_microthreads": Constant("Its microthreads", 0, 7, list),
}
