"""Random vector operations, and the memory and registers that all kernels share a plan of."""

from dataclasses import dataclass

from random_images.code import ABSENT, NOTHING, operand
from wsesim.image.functions import Function
from wsesim.image.isa import (
    FIRST_ARGUMENT,
    MAIN_THREAD,
    NONE,
    QUEUES,
    ZERO,
    Completion,
    FifoWord,
    Option,
    Place,
    Type,
)

# Words of SRAM. Pointers reach all of the arena. A PE's roles say where it sends and receives.
ARENA, FIFO_WORDS = 320, 12
FIFO_STATE = ARENA + FIFO_WORDS
ROLES = FIFO_STATE + len(FifoWord)
SIDES = ROLES + 1  # of each channel's route
WORDS = SIDES + QUEUES

FUEL = FIRST_ARGUMENT  # how many more sends a PE may start
VALUE, OTHER, SCRATCH, POINTER, LENGTH, COUNTER, LINK, END, BUSY, ROLE, TIED, REGISTERS = range(6, 18)
POINTER_MASK, LENGTH_MASK = 31, 15

# The bits of BUSY, after those of the threads. ROLE has those of the queues too.
INPUTS, OUTPUTS, PUSHING, POPPING, FLUSHING = 8, 16, 24, 25, 26

_FUNCTIONS = [function for function in Function if function.meaning.on_vectors]
_UNARY = {function for function in Function if function.is_unary}
_TYPES = [*Type, *[Type.F32] * 7]
_OF_SENDS = [Option.ADVANCE_SWITCH, Option.RESTORE_CONTROL, Option.ZERO_A, Option.ZERO_B]
_OF_RECEIVES = [Option.END_ON_CONTROL, Option.END_ON_CONTROL, Option.MARK_CONTROL, Option.DROP_DATA]


@dataclass
class Job:
    """An operation, and the bits of BUSY that it needs."""

    row: int
    needs: int
    done: int = NONE  # the task that gives them back
    is_unblocked: bool = False
    is_refuelled: bool = False  # it makes words, so only FUEL ends it


class Operations:
    def __init__(self, rng, code, tasks, shares_outputs):
        """`tasks` may be activated and unblocked at any time."""
        self._shares_outputs = shares_outputs
        self._rng, self._code, self._tasks = rng, code, tasks
        self.spread = rng.choice([1, 40, ARENA])  # of the places at which operands start
        self._overruns = rng.random() < 0.1
        self._moves, self._fifo_words = rng.choice([0.3, 0.7, 1]), rng.choice([1, 2, 5, FIFO_WORDS])

    def in_memory(self):
        rng, function, type = self._rng, *self._formula()
        words = rng.choice([0, 1, 3, 8, 20, 40])
        to, a, b = (self._memory(type, (ZERO, words), words) for _ in range(3))
        needs = 0
        if rng.random() < 0.15:
            pushes = rng.random() < 0.5
            fifo, needs = self._fifo(type, (ZERO, words)), 1 << (PUSHING if pushes else POPPING)
            to, a = (fifo, a) if pushes else (to, fifo)
        fields = {"thread": MAIN_THREAD, "may_stop": bool(needs), "is_irregular": bool(needs)}
        return Job(self._row(function, type, to, a, b, fields), needs)

    def on_fabric(self, sources, sink, thread, done, is_wild):
        """From some channels to another, or to None. A wild one may use what makes a net watched."""
        rng, (function, type) = self._rng, self._formula()
        function = rng.choice([Function.ADD, Function.XOR]) if len(sources) == 2 else function
        type = Type.U32 if function == Function.XOR else type
        words = rng.choice([(sink or sources[0]).words] * 3 + [1, rng.randint(1, 40)])
        length, most = (
            ((LENGTH, rng.randrange(2)), LENGTH_MASK + 1) if rng.random() < 0.15 else ((ZERO, words), words)
        )
        is_narrow = type.dtype.itemsize == 2
        fields = {"thread": thread, "priority": rng.choice([0, 0, 0, 1, 2, 7])}
        fields["packed"] = is_narrow and rng.random() < 0.5
        needs, options = 1 << thread & 0xFF, 0
        to, a, b = (self._memory(type, length, most) for _ in range(3))
        if rng.random() < 0.15:
            a = b = operand(Place.SCALAR, (VALUE, 0))
        if is_wild and rng.random() < 0.25 and bool(sources) != bool(sink) and thread != MAIN_THREAD:
            to, a = (to, self._fifo(type, length)) if sink else (self._fifo(type, length), a)
            needs |= 1 << (POPPING if sink else PUSHING)
        if sources:
            queues = [operand(Place.QUEUE, (ZERO, source.queue), length) for source in sources]
            is_first = function in _UNARY or rng.random() < 0.5
            a, b = queues if len(queues) == 2 else (*queues, b) if is_first else (a, *queues)
            needs |= sum(1 << INPUTS + source.queue for source in sources)
            options |= rng.choice(_OF_RECEIVES) if is_wild and rng.random() < 0.3 else 0
        if sink:
            index = (
                (rng.choice([ZERO, POINTER]), rng.randrange(9))
                if is_narrow and not fields["packed"]
                else NOTHING
            )
            to = operand(
                Place.QUEUE, (ZERO, sink.queue), length, index, phase=(ZERO, rng.choice(sink.colors))
            )
            needs |= (not self._shares_outputs) << OUTPUTS + sink.queue
            options |= rng.choice(_OF_SENDS) if is_wild and rng.random() < 0.4 else 0
            options |= Option.RECOLOR if sink.kind == "retied" and rng.random() < 0.6 else 0
            fields["control"] = is_wild and words == 1
        job = Job(0, needs, done, done != NONE and rng.random() < 0.25, not sources)
        if done != NONE:
            ending = Completion.UNBLOCK if job.is_unblocked else Completion.ACTIVATE, done
        else:
            ending = rng.choice([*Completion]), rng.choice(self._tasks)
        fields["completion"], fields["task"] = fields["control_completion"], fields["control_task"] = ending
        has_fifo = needs >> PUSHING != 0
        fields |= {"options": options, "is_irregular": bool(options) or has_fifo or len(sources) == 2}
        job.row = self._row(function, type, to, a, b, fields)
        return job

    def control_wavelet(self, sink):
        rng, one = self._rng, (ZERO, 1)
        commands = rng.choice([0, 1, 1, 1, 2, 3]) | rng.choice([0, 4]) | rng.getrandbits(7) << 3
        payload = commands << 22 | rng.choice([31, rng.randrange(64)]) << 16 | rng.getrandbits(16)
        to, a = operand(Place.QUEUE, (ZERO, sink.queue), one), operand(Place.SCALAR, (ZERO, payload))
        row = self._row(Function.MOVE, Type.U32, to, a, ABSENT, {"thread": MAIN_THREAD, "control": True})
        return Job(row, 1 << OUTPUTS + sink.queue, is_refuelled=True)

    def _formula(self):
        rng, type = self._rng, self._rng.choice(_TYPES)
        function = Function.MOVE if rng.random() < self._moves else rng.choice(_FUNCTIONS)
        return function, type if function.meaning.floats else rng.choice([Type.U16, Type.I32])

    def _row(self, function, type, to, a, b, fields):
        b, factor = ABSENT if function in _UNARY else b, (self._rng.choice([VALUE, OTHER]), 0)
        return self._code.operation(
            function=function, type=type, factor=factor, destination=to, a=a, b=b, **fields
        )

    def _memory(self, type, length, most):
        rng, per_word = self._rng, 4 // type.dtype.itemsize
        stride = rng.choice([1, 1, 1, 1, 1, 2, 3, -1, 0] + [130] * (most <= 2))
        more, low, high = {}, min(stride * most, 0), max(stride * most, 0)
        if self._overruns and rng.random() < 0.3:  # into the FIFO and its state
            start, array = (ZERO, ROLES * per_word - most), (0, ROLES * per_word)
            return operand(Place.MEMORY, start, length, (ZERO, 1), array=array)
        if rng.random() < 0.15:  # rows that overlap, or a circle
            row, step = rng.randint(1, 5), rng.choice([0, 1, 3])
            more["dimensions"] = [((ZERO, row), (ZERO, step))] + [((ZERO, 2), (ZERO, 1))] * rng.randrange(3)
            more["phase"], stride = (rng.choice([ZERO, POINTER]), 0), rng.choice([1, 2])
            low, high = 0, 2 * row + 3 * (most + row) + 6
        if rng.random() < 0.1:
            more["bounds"] = ZERO, END
        first = rng.randrange(min(self.spread, ARENA - POINTER_MASK - high + low)) * per_word - low
        start, place = (rng.choice([ZERO, POINTER]), first), Place.WALK if "phase" in more else Place.MEMORY
        return operand(place, start, length, (ZERO, stride), array=(0, ARENA * per_word), **more)

    def _fifo(self, type, length):
        ring = 4 * ARENA, self._fifo_words * (4 // type.dtype.itemsize)
        task = self._rng.choice([NONE, *self._tasks])
        return operand(Place.FIFO, (ZERO, FIFO_STATE), length, (ZERO, 1), array=ring, task=task)
