"""Random kernels. They keep book of their threads and queues in a register, and so seldom fault."""

from contextlib import nullcontext

import numpy as np

from random_images.operations import (
    ARENA,
    BUSY,
    COUNTER,
    END,
    FLUSHING,
    FUEL,
    INPUTS,
    LENGTH,
    LENGTH_MASK,
    LINK,
    OTHER,
    OUTPUTS,
    POINTER,
    POINTER_MASK,
    ROLE,
    ROLES,
    SCRATCH,
    SIDES,
    TIED,
    VALUE,
    WORDS,
    Operations,
)
from wsesim.image.functions import Function
from wsesim.image.isa import (
    ACCESS_BYTES,
    CONTROL_TASKS,
    MAIN_THREAD,
    MICROTHREADS,
    NO_CONTROL_TASK,
    NONE,
    QUEUE_TASKS,
    QUEUES,
    RESUMED_FROM,
    TEARDOWN_TASK,
    WAVELET,
    ZERO,
    Bound,
    Op,
    Order,
    Setting,
    TaskTable,
    Type,
    X,
    Y,
)

LOOSE_TASKS, FLUSH_TASK, FIRST_DONE = (0, 1, 2, TEARDOWN_TASK), 3, 4
_SOURCES = (VALUE, VALUE, OTHER, WAVELET, X, Y, POINTER)
_INTEGERS = (Type.I16, Type.U16, Type.I32, Type.U32)
_ARITHMETIC = [op for op in Op if op <= Op.REMAINDER]
_ON_FLOATS = [function for function in Function if function.meaning.floats]
_ORDERS = range(1, 7)
_NOT_EQUAL = Order.LESS | Order.GREATER


class KernelWriter:
    """Writes its code when it is made. `table` and `main` then say where the tasks and a launch start."""

    def __init__(self, rng, code, channels, wildness, mischief, shares_outputs):
        self._rng, self._code, self._channels, self._mischief = rng, code, channels, mischief
        self._wild = [
            each for each in channels if rng.random() < (wildness if each.kind == "steady" else 0.8)
        ]
        self._operations = Operations(rng, code, LOOSE_TASKS, shares_outputs)
        self._data_tasks = [each.queue for each in channels if rng.random() < 0.25]
        self._flushed = rng.choice(self._wild) if self._wild else None
        self._flushes_input = rng.random() < 0.3
        self._reads_status = rng.random() < wildness
        self._jobs = self._draw_jobs()
        self._kinds = self._draw_kinds()
        self._busyness = rng.choice([0, 1, 2, 4])
        self.table = np.zeros((), TaskTable.dtype)
        self.table["entries"] = self.table["state_address"] = NONE
        self._write_subroutine()
        self._write_teardown_task()
        self._write_tasks()
        self._write_main()

    def _draw_jobs(self):
        rng, channels, ends = self._rng, self._channels, []
        for channel in channels:
            ends += [([], channel)]
            ends += [([channel], None)] * (
                rng.random() < (0.3 if channel.queue in self._data_tasks else 0.95)
            )
        for _ in range(rng.choice([0, 0, 1, 3])):
            ends.append(([rng.choice(channels)], rng.choice(channels)))
        if len(self._wild) > 1 and rng.random() < 0.3:
            ends.append((rng.sample(self._wild, 2), rng.choice([None, *self._wild])))
        rng.shuffle(ends)
        jobs, threads, waits = [], rng.sample(range(MICROTHREADS), MICROTHREADS), rng.choice([0, 0, 0.1, 0.3])
        for number, (sources, sink) in enumerate(ends):
            thread = MAIN_THREAD if rng.random() < waits else threads[number % MICROTHREADS]
            done = NONE if thread == MAIN_THREAD or rng.random() < 0.08 else FIRST_DONE + number
            is_wild = all(each in self._wild for each in (*sources, sink) if each)
            jobs.append(self._operations.on_fabric(sources, sink, thread, done, is_wild))
        return jobs

    def _draw_kinds(self):
        """Each kernel leaves out some kinds of statement, so that the others come often."""
        kinds = [self._calculate, self._compute, self._access, self._access, self._aim, self._spend]
        kinds += [self._steer, self._in_memory, self._start_any, self._choose, self._loop, self._call]
        kinds += [self._observe, self._setting]
        kinds += [self._setting for each in self._channels if each.kind == "filtered"]
        kinds += [self._reroute for each in self._channels if each.kind == "rewritten"] * 3
        if self._wild:
            kinds += [self._send_control, self._send_control, self._flush]
        return [kind for kind in kinds if self._rng.random() < 0.6] or [self._access]

    def _write_subroutine(self):
        code, self._subroutine = self._code, self._code.here
        code.add(Op.RESUME, LINK, RESUMED_FROM)
        self._calculate()
        self._access()
        code.add(Op.JUMP, b=(LINK, 0), cycles=1)

    def _write_tasks(self):
        rng, code, table = self._rng, self._code, self.table
        entries = table["entries"]
        for task in LOOSE_TASKS[:-1]:
            entries[task] = self._task()
        for job in self._jobs:
            if job.done != NONE:
                entries[job.done] = code.here
                self._give_back(job.needs)
                self._statements()
                self._start(job)
                for other in self._jobs:
                    if other is not job and other.needs & job.needs and rng.random() < 0.5:
                        self._start(other)
                self._task()
        for queue in self._data_tasks:
            entries[QUEUE_TASKS + queue] = code.here
            code.add(Op.XOR, VALUE, VALUE, (WAVELET, 0), type=Type.U32)
            self._task()
        listening = {*self._data_tasks, *(each.queue for each in self._wild if rng.random() < 0.5)}
        table["listening"] = sum(1 << queue for queue in listening)
        table["control_entries"] = np.where(np.arange(CONTROL_TASKS) == NO_CONTROL_TASK, NONE, self._task())
        table["urgent"] = rng.getrandbits(41) * (rng.random() < 0.3)
        table["main_priority"] = rng.choice([0, 0, 1, 7])
        if self._flushed:
            entries[FLUSH_TASK] = code.here
            self._after_flush()

    def _write_teardown_task(self):
        changing = [each for each in self._channels if each.kind != "steady" or each in self._wild]
        torn = [color for each in changing for color in each.colors if self._rng.random() < 0.8]
        self.table["entries"][TEARDOWN_TASK] = self._code.here
        self.table["teardown_colors"] = sum(1 << color for color in torn)
        for color in torn:
            self._code.add(Op.TAKE_TEARDOWN, OTHER, b=(ZERO, color))
            self._code.add(Op.RELEASE_COLOR, b=(ZERO, color))
        self._task()

    def _write_main(self):
        code, self.main = self._code, self._code.here
        code.add(Op.LOAD_32, ROLE, b=(ZERO, 4 * ROLES), target=1)
        code.set(END, 2 * ARENA)
        self._aim()
        for job in self._jobs:
            self._start(job)
            if self._rng.random() < 0.3:
                self._statements()
        for channel in self._channels:
            if channel.kind == "halted":
                code.add(Op.RELEASE_COLOR, b=(ZERO, channel.color))
        code.add(Op.RELEASE_HOST)
        self._task()

    def _task(self):
        """Or the rest of one. Returns its address."""
        first = self._code.here
        self._statements()
        self._code.add(Op.END)
        return first

    def _statements(self):
        for _ in range(self._rng.randint(0, self._busyness)):
            self._rng.choice(self._kinds)()

    def _when_free(self, needs, **more):
        if self._rng.random() < self._mischief:
            return nullcontext()
        self._code.add(Op.AND, SCRATCH, BUSY, (ZERO, needs), **more)
        return self._code.unless(SCRATCH, _NOT_EQUAL, 0, **more)

    def _when_fuelled(self):
        self._code.add(Op.SUBTRACT, FUEL, FUEL, (ZERO, 1))
        return self._code.unless(FUEL, Order.LESS, 0)

    def _take(self, needs):
        self._code.add(Op.OR, BUSY, BUSY, (ZERO, needs))

    def _give_back(self, needs):
        self._code.add(Op.AND, BUSY, BUSY, (ZERO, ~needs))

    def _start(self, job):
        """On the PEs that have the job's queues routed, if these are free."""
        code, roles = self._code, job.needs & 0xFFFF << INPUTS
        is_async = job.needs & 0xFF != 0
        code.add(Op.AND, SCRATCH, ROLE, (ZERO, roles))
        with (
            code.unless(SCRATCH, _NOT_EQUAL, roles),
            self._when_free(job.needs),
            self._when_fuelled() if job.is_refuelled or not is_async else nullcontext(),
        ):
            if is_async:
                self._take(job.needs)
            if job.is_unblocked:
                code.add(Op.BLOCK, b=(ZERO, job.done))
                code.add(Op.ACTIVATE, b=(ZERO, job.done))
            code.add(Op.VECTOR, target=job.row)

    def _start_any(self):
        self._start(self._rng.choice(self._jobs))

    def _send_control(self):
        self._start(self._operations.control_wavelet(self._rng.choice(self._wild)))

    def _in_memory(self):
        job = self._operations.in_memory()
        with self._when_free(job.needs) if job.needs else nullcontext():
            self._code.add(Op.VECTOR, OTHER if job.needs else ZERO, target=job.row)

    def _calculate(self):
        rng, op = self._rng, self._rng.choice(_ARITHMETIC)
        b = rng.choice(_SOURCES), rng.choice([0, 1, -3, 31, 40_000])
        if op >= Op.QUOTIENT and rng.random() >= self._mischief:
            b = ZERO, rng.choice([-7, 3, 1000])
        result, type = rng.choice([VALUE, OTHER]), rng.choice(_INTEGERS)
        self._code.add(op, result, rng.choice(_SOURCES), b, type=type, is_exact=rng.random() < self._mischief)

    def _compute(self):
        rng, code = self._rng, self._code
        if rng.random() < 0.2:
            code.add(Op.CONVERT, OTHER, VALUE, (ZERO, rng.choice([*Type])), type=rng.choice([*Type]))
        else:
            function, type = rng.choice(_ON_FLOATS), rng.choice([Type.F32, Type.F32, Type.F16, Type.BF16])
            code.add(Op.COMPUTE, rng.choice([VALUE, OTHER]), VALUE, (OTHER, 0), type=type, function=function)

    def _access(self):
        """Mostly where the threads' operands lie."""
        rng, op = self._rng, self._rng.choice([*ACCESS_BYTES])
        size, end = ACCESS_BYTES[op], WORDS if op <= Op.LOAD_32 else ARENA
        address = size * rng.randrange(4 * min(self._operations.spread + 20, end - POINTER_MASK - 1) // size)
        index, length = rng.choice([(ZERO, 1), (POINTER, POINTER_MASK + (rng.random() >= self._mischief))])
        if op <= Op.LOAD_32 and rng.random() < 0.1:
            address, index, length = 4 * rng.randrange(ARENA, WORDS), ZERO, 1
        type = rng.choice(_INTEGERS[:2] if size == 2 else _INTEGERS[2:])
        self._code.add(op, rng.choice([VALUE, OTHER]), index, (ZERO, address), length, type)

    def _aim(self):
        """Addresses and lengths come to depend on what has arrived."""
        rng, code = self._rng, self._code
        code.add(Op.ADD, SCRATCH, rng.choice(_SOURCES), (rng.choice(_SOURCES), rng.randrange(32)))
        code.add(Op.AND, POINTER, SCRATCH, (ZERO, POINTER_MASK))
        code.add(Op.AND, LENGTH, SCRATCH, (ZERO, LENGTH_MASK))

    def _spend(self):
        cycles = self._rng.choice([1, 5, 17, 63, 64, 65, self._rng.randrange(150)])
        self._code.add(Op.PACE if cycles % 3 == 2 else Op.SPEND, cycles=cycles)

    def _steer(self):
        rng, code = self._rng, self._code
        if rng.random() < 0.4:
            with self._when_fuelled():
                for task in rng.choices(LOOSE_TASKS, k=rng.choice([1, 1, 3])):
                    code.add(Op.ACTIVATE, b=(ZERO, task))
            return
        slots = [*LOOSE_TASKS, *(QUEUE_TASKS + queue for queue in self._data_tasks)]
        slot = ZERO, rng.choice(slots)
        for op in rng.choice([[Op.BLOCK], [Op.UNBLOCK], [Op.UNBLOCK], [Op.BLOCK, Op.UNBLOCK]]):
            code.add(op, b=slot)

    def _choose(self):
        self._code.add(Op.AND, SCRATCH, self._rng.choice(_SOURCES), (ZERO, 3))
        with self._code.unless(SCRATCH, self._rng.choice(_ORDERS), self._rng.randrange(3)):
            self._rng.choice([kind for kind in self._kinds if kind != self._choose] or [self._access])()

    def _loop(self):
        code = self._code
        code.set(COUNTER, self._rng.randint(1, 8))
        first = code.here
        for _ in range(self._rng.randint(1, 3)):
            self._rng.choice([self._access, self._access, self._aim, self._calculate, self._in_memory])()
        code.add(Op.SUBTRACT, COUNTER, COUNTER, (ZERO, 1))
        code.branch(COUNTER, Order.GREATER, 0, first)

    def _call(self):
        if self._rng.random() < 0.5:
            self._code.add(Op.CALL, RESUMED_FROM, target=self._subroutine)
        else:
            self._code.set(SCRATCH, self._subroutine)
            self._code.add(Op.CALL, RESUMED_FROM, b=(SCRATCH, 0), cycles=1)

    def _observe(self):
        rng, code = self._rng, self._code
        match rng.randrange(3):
            case 0:
                code.add(Op.TIMESTAMP, OTHER)
            case 1:
                code.add(Op.PRINT, a=VALUE)
            case 2:
                bound = Bound.ELEMENT if rng.random() < self._mischief else Bound.SYMBOL
                code.add(Op.CHECK, a=POINTER, b=(ZERO, 28), target=bound, orders=Order.LESS)

    def _setting(self):
        rng, filtered = self._rng, [each for each in self._channels if each.kind == "filtered"]
        channel = rng.choice(filtered or self._channels)
        either = [Setting.POSITION, Setting.RING, Setting.POP]
        if rng.random() < 0.4:
            status = [Setting.INPUT_STATUS, Setting.OUTPUT_STATUS] * 3 * self._reads_status
            setting = rng.choice([0, 1, *either, Setting.HALTED, *status])
            self._code.add(Op.READ_SETTING, VALUE, b=(ZERO, channel.color), target=setting)
        elif channel.kind == "filtered":
            self._code.add(Op.AND, SCRATCH, ROLE, (ZERO, 1 << channel.queue))
            with self._code.unless(SCRATCH, Order.EQUAL, 0):
                op, setting = rng.choice([Op.READ_SETTING, Op.WRITE_SETTING]), rng.randint(7, 9)
                self._code.add(op, VALUE, LENGTH, (ZERO, channel.color), setting)
        elif rng.random() < 0.2:
            self._code.add(Op.SET_SWITCH_MODE, a=LENGTH, b=(ZERO, channel.color))
        else:
            setting = rng.choice([*either, Setting.URGENT, Setting.MAIN_PRIORITY])
            self._code.add(Op.WRITE_SETTING, a=POINTER, b=(ZERO, channel.color), target=setting)

    def _reroute(self):
        rng, code = self._rng, self._code
        for channel in self._channels:
            if channel.kind == "rewritten":
                code.add(Op.LOAD_32, SCRATCH, b=(ZERO, 4 * (SIDES + channel.queue)), target=1)
                op, position = rng.choice([(Op.SET_ROUTE, 0), (Op.SET_SWITCH, 1), (Op.WRITE_SETTING, 0)])
                with code.unless(SCRATCH, Order.EQUAL, 0):
                    code.add(op, a=SCRATCH, b=(ZERO, channel.color), target=position)

    def _flush(self):
        """Threads may go on using the queue in the meantime."""
        queue = self._flushed.queue + (0 if self._flushes_input else QUEUES)
        with self._when_free(1 << FLUSHING), self._when_fuelled():
            self._take(1 << FLUSHING)
            self._code.add(Op.FLUSH, b=(ZERO, FLUSH_TASK), target=queue)

    def _after_flush(self):
        """Tie the queue to the channel's other color. No cycle passes from the look at it to the tie."""
        code, channel, is_input = self._code, self._flushed, self._flushes_input
        self._give_back(1 << FLUSHING)
        if channel.kind == "retied":
            code.add(Op.XOR, TIED, TIED, (ZERO, 1))
            code.add(Op.XOR, OTHER, TIED, (ZERO, channel.color))
            with self._when_free(1 << (INPUTS if is_input else OUTPUTS) + channel.queue):
                status = Setting.INPUT_STATUS if is_input else Setting.OUTPUT_STATUS
                code.add(Op.READ_SETTING, SCRATCH, target=status, cycles=0)
                code.add(Op.AND, SCRATCH, SCRATCH, (ZERO, 1 << channel.queue), cycles=0)
                with code.unless(SCRATCH, Order.EQUAL, 0, cycles=0):
                    code.add(Op.TIE_INPUT if is_input else Op.TIE_OUTPUT, b=(OTHER, 0), target=channel.queue)
        self._task()
