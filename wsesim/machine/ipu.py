"""Every constant of an IPU machine, with its meaning and its range. A slot is one turn of a worker."""

from wsesim.machine.spec import Constant

_MILLION = 1_000_000


def _rate(meaning: str) -> Constant:
    return Constant(f"Megabytes a second {meaning}", 1, 100 * _MILLION)


CONSTANTS: dict[str, Constant] = {
    "clock_mhz": Constant(
        "Clock rate; also turns the links' rates and delays into cycles", 1, 100_000, float
    ),
    "system.ipus": Constant("IPUs", 1, 256),
    "system.rack_ipus": Constant("IPUs on one ladder of IPU-Links; gateway links join such racks", 1, 256),
    "system.torus": Constant("The ends of the ladder are joined", kind=bool),
    "system.machine_ipus": Constant("IPUs that share a gateway", 1, 256),
    "chip.tiles": Constant("Tiles of an IPU", 1, 4096),
    "chip.column_tiles": Constant("Tiles in one column of the exchange", 1, 4096),
    "chip.row_tiles": Constant("Tiles in one row of such a column", 1, 4096),
    "sram.bytes": Constant("Memory of a tile, for code and data", 256, 1 << 24),
    "sram.stack_bytes": Constant("Stacks of the supervisor and all workers", 0, 1 << 24),
    "sram.instruction_bytes": Constant("Size of an instruction", 1, 64),
    "sram.operand_bytes": Constant("Code for one operand of a vector statement", 0, 64),
    "sram.field_bytes": Constant("State of a vertex, for each field and for its entry point", 0, 64),
    "sram.step_bytes": Constant("Control code of one step, on every tile", 0, 1024),
    "tile.workers": Constant(
        "Workers, which take turns; so also the cycles from one slot to the next", 1, 16, in_engine=True
    ),
    "tile.access_bytes": Constant("The widest load or store", 4, 64, power_of_two=True, in_engine=True),
    "tile.launch_cycles": Constant(
        "Control code, start and join of a compute set", 0, 100_000, in_engine=True
    ),
    "tile.vertex_cycles": Constant("The supervisor starts one vertex", in_engine=True),
    "tile.timer_cycles": Constant("A Timestamp step"),
    "worker.dual_issue": Constant("A float instruction and another can share a slot", kind=bool),
    "worker.nan_on_overflow": Constant(
        "An f16 overflows to NaN, and is not clipped", kind=bool, default=True, in_engine=True
    ),
    "worker.loop_slots": Constant("Counting and branching at the end of a pass over a range", 1),
    "worker.vector_slots": Constant("Entering the hardware loop of a vector statement", 1),
    "worker.operand_slots": Constant("Added for each of its operands in memory"),
    "worker.narrow_store_slots": Constant(
        "Storing 16 bits, by reading and rewriting their word", 1, in_engine=True
    ),
    "worker.divide_slots": Constant("A division of floats", 1),
    "worker.root_slots": Constant("A square root", 1),
    "worker.exp_slots": Constant("exp", 1),
    "worker.tanh_slots": Constant("tanh", 1),
    "worker.log_slots": Constant("log", 1),
    "worker.maths_slots": Constant("sin, cos or a power, in software", 1),
    "worker.quotient_slots": Constant("An integer division or remainder, in software", 1),
    "worker.constant_quotient_slots": Constant("The same by a constant, which is a product and shifts", 1),
    "amp.half_inputs": Constant("Inputs of a row in one pass, for f16", 1, 64, in_engine=True),
    "amp.half_outputs": Constant("Its outputs, if they are f16", 1, 64, in_engine=True),
    "amp.mixed_outputs": Constant("Its outputs, if they are f32", 1, 64, in_engine=True),
    "amp.half_slots": Constant("Slots for such a row", 1, in_engine=True),
    "amp.single_inputs": Constant("Inputs of a row in one pass, for f32", 1, 64, in_engine=True),
    "amp.single_outputs": Constant("Its outputs", 1, 64, in_engine=True),
    "amp.single_slots": Constant("Slots for such a row", 1, in_engine=True),
    "amp.weight_bytes": Constant(
        "Bytes of weights that the supervisor loads in a cycle", 1, 1024, in_engine=True
    ),
    "amp.pass_cycles": Constant("Starting and joining the workers for one pass", in_engine=True),
    "sync.chip_cycles": Constant("A barrier within an IPU", 1, _MILLION),
    "sync.global_cycles": Constant("A barrier across IPUs, before the delay of its wires", 1, _MILLION),
    "sync.hop_ns": Constant("That delay, for each link on the longest way", 0, _MILLION),
    "exchange.word_bytes": Constant("What a tile sends in a cycle, and receives too", 1, 64),
    "exchange.latency_cycles": Constant("From a tile to the nearest other", 1),
    "exchange.row_cycles": Constant("Added for each row between two tiles"),
    "exchange.column_cycles": Constant("Added for each column between them"),
    "exchange.message_cycles": Constant("The gap after a message, at each of its ends"),
    "exchange.code_bytes": Constant("Code for one send, one receive or one exchange", 0, 1024),
    "exchange.long_words": Constant("Words above which a send takes half as much code again", 1, _MILLION),
    "links.rail_mb_s": _rate("each way between neighbouring rungs of the ladder"),
    "links.rung_mb_s": _rate("each way between the two IPUs of a rung"),
    "links.latency_ns": Constant("From a tile to one on a neighbouring IPU", 0, _MILLION),
    "links.hop_ns": Constant("Added for each further link", 0, _MILLION),
    "gateway.mb_s": _rate("each way from a gateway to that of the next rack"),
    "gateway.hop_ns": Constant("Delay of such a link", 0, _MILLION),
    "remote.capacity_mb": Constant("Megabytes of streaming memory for each IPU", 0, _MILLION),
    "remote.mb_s": _rate("between an IPU and its streaming memory, both ways together"),
    "remote.latency_ns": Constant("Delay of such a copy", 0, _MILLION),
}
