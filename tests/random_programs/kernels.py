"""Writing a random kernel, as Python source. Kernels carry out the same transfers, each in its own way."""

from dataclasses import replace
from itertools import count

from random_programs.machines import QUEUES
from random_programs.traffic import TYPES, Control, Handled, Launch, Move, Steps

CHORES = 3
NO_ROLE = -1
MAX_STRAY = 80  # elements; stray code over a whole long stream would take most of the run
STRIDES = (1, 1, 1, 1, 2, 3, 4, 8, -1, -2, 0)


def indented(lines):
    return [f"    {line}" for line in lines or ["pass"]]


class KernelWriter:
    """`mischief` is the chance that a statement is one which may wreck the run."""

    def __init__(self, rng, name, where, traffic, mischief):
        self.rng, self.name, self.where = rng, name, where
        self.traffic, self.mischief = traffic, mischief
        self.methods, self.serial = [], count()
        self.queues = rng.sample(range(QUEUES), QUEUES)
        self.data_tasks = {}  # by channel
        self.fifos = {}  # by name: the arguments after the length
        self.is_exotic = rng.random() < 0.4  # FIFOs and flushes keep `fast` from running ahead
        self.streamed = []  # (type, start, length, stride): where stray code aims, to race with a stream
        self.busyness = rng.choice([0, 1, 1, 2, 3])
        self.stamps = rng.random() < 0.7  # timestamps are slow, and may hide a race

    def source(self):
        rng, transfers = self.rng, self.traffic.transfers
        self._method("@export", "main(self, launch: i16)", ["self.launch = launch", *self._rest(transfers)])
        self._method("@export", "idle(self)", ["self.goto(self.FIRST)", "pe.release_host()"])
        self._method("@state", "FIRST(self)", [*self._noise(CHORES), "return self.SECOND"])
        self._method("@state", "SECOND(self)", self._noise(CHORES))
        for chore in range(CHORES):
            self._task(self._noise(chore + 1), f"chore_{chore}", blocked=rng.random() < 0.2)
        self._task([self._mix("pe.clock()")], "woken")
        actions = [action for transfer in transfers for script in transfer.scripts for action in script]
        if any(isinstance(action, Control) and action.has_task for action in actions):
            body = [self._mix("data"), *self._noise()]
            self._method("@control_task(id=45)", "marked(self, data: u16)", body)
        body = [f"main_priority = {rng.choice(['default', 'default', 'medium', 'medium-high', 'high'])!r}"]
        body += ["def __init__(self):", *indented(self._declarations()), *self.methods]
        return "\n".join([f"class {self.name}(StateMachine):", *indented(body), ""])

    def _declarations(self):
        lines = [f"self.{type} = array({type}, {self.traffic.length}, DATA['{type}'])" for type in TYPES]
        self.rng.shuffle(lines)
        lines += [
            "self.hash, self.total, self.launch = var(u32, SALT), var(f32), var(i16)",
            "self.stamp, self.cursor = array(u16, 3), descriptor(f32, advance=True)",
            "self.role = [var(i16, roles) for roles in ROLES]",
            "self.count = [var(i16) for _ in ROUTES]",
            "self.route = [array(i16, 8, sides) for sides in ROUTES]",
        ]
        for name, (type, options) in self.fifos.items():
            lines += [f"{name} = fifo({type}, {self.rng.choice([2, 3, 8, 50])}, {options})"]
        for channel in self.traffic.channels:
            color = channel.color if channel.parked_on is None else channel.parked_on
            arguments = f"{self.queues[channel.number]}, {color}, packed={channel.packed}"
            lines += [
                f"self.in_{channel.number} = input_queue({arguments}, task={self.data_tasks.get(channel)})",
                f"self.out_{channel.number} = output_queue({arguments})",
            ]
        return lines

    def _method(self, decorator, signature, body):
        self.methods += [decorator, f"def {signature}:", *indented(body)]

    def _task(self, body, name=None, blocked=False, kind="task", parameters="self"):
        name = name or f"{kind}_{next(self.serial)}"
        options = f"priority={self.rng.choice(['low', 'low', 'high'])!r}, blocked={blocked}"
        self._method(f"@{kind}({options})", f"{name}({parameters})", body)
        return f"self.{name}"

    def _has_task_ids(self):
        return sum(line.startswith("@task") for line in self.methods) < 8

    # The transfers

    def _rest(self, transfers):
        """Code for these transfers. A gate is a blocked task with the later ones, opened when one ends."""
        if not transfers:
            return [*self._noise(), *(["pe.release_host()"] if self.rng.random() > self.mischief else [])]
        transfer, *later = transfers
        gated = not transfer.endless and (transfer.asynchronous or self.rng.random() < 0.4)
        gate = f"self.gate_{len(later)}" if gated else None
        role = f"self.role[{len(self.traffic.transfers) - len(transfers)}]"
        lines = self._noise()
        for channel in transfer.channels:
            lines += self._set_up(channel) if channel.late else []
        if transfer.reverses:
            self._reverser(transfer.channels[0], role, gate)
        if transfer.endless:
            self._data_task(transfer.channels[0], [], blocked=False)
        for number in sorted({NO_ROLE} | {number for at, number in transfer.roles.items() if self.where[at]}):
            script = [] if number == NO_ROLE else transfer.scripts[number]
            lines += [f"if {role} == {number}:", *indented(self._perform(transfer, script, gate))]
        lines += self._noise()
        if not gate:
            return lines + self._rest(later)
        self._task([f"pe.block({gate})", *self._rest(later)], gate.removeprefix("self."), blocked=True)
        return [*lines, f"pe.activate({gate})"]

    def _perform(self, transfer, actions, gate):
        if not actions:
            return [f"pe.unblock({gate})"] if gate else []
        rng, (action, *rest) = self.rng, actions
        if isinstance(action, Handled):
            return []
        if isinstance(action, Steps):
            return self._steps(action, gate)
        if isinstance(action, Launch):
            start = self._start(*self._operands(action.move), f"thread={self.queues[action.spare.number]}")
            return [start, *self._noise(), *self._perform(transfer, rest, gate)]
        may_listen = gate and not self.traffic.streaming
        if isinstance(action, Move) and action.by_task and may_listen and rng.random() < 0.4:
            return self._receive_by_task(action, gate)
        is_plain = isinstance(action, Move) and not (action.is_cut or action.advances)
        if is_plain and action.source and not action.also and gate and self._dares(0.6):
            return self._through_fifo(transfer, action, rest, gate)
        if is_plain and not transfer.asynchronous and rng.random() < 0.2 and action.words > 1:
            cut = rng.randint(1, action.words - 1)
            parts = [replace(action, words=words, by_task=False) for words in (cut, action.words - cut)]
            return self._perform(transfer, parts + rest, gate)
        destination, source = self._operands(action)
        # Without a gate, later transfers may hold the core, so nothing may depend on a completion task.
        may_start = not rest or (gate and self._has_task_ids())
        if not transfer.asynchronous and not (may_start and rng.random() < 0.7):
            return [*self._delay(), f"{destination} = {source}", *self._perform(transfer, rest, gate)]
        if isinstance(action, Move) and action.sink and gate and self._dares(0.5, "queues.flush"):
            task = self._task(self._perform(transfer, rest, gate))
            flush = f"pe.flush(self.out_{action.sink.number}, then={task})"
            return [self._start(destination, source, "then=None"), *self._meddle(), flush]
        race = []  # with the completion
        if rest or (self._has_task_ids() and rng.random() < 0.3):
            ending = f"then={self._task(self._noise() + self._perform(transfer, rest, gate))}"
        elif gate:
            ending = f"unblock={gate}"
        else:
            chore = f"self.chore_{rng.randrange(CHORES)}"
            ending = f"{rng.choice(['then', 'unblock'])}={chore}"
            if rng.random() < 0.5:
                race = [
                    f"pe.spend(PAUSES[{rng.randrange(3)}])",
                    f"pe.block({chore})",
                    f"pe.activate({chore})",
                ]
        return [*self._delay(), self._start(destination, source, ending), *race, *self._meddle()]

    def _dares(self, chance, needs=None):
        is_possible = self.is_exotic and self._has_task_ids() and (not needs or self.traffic.constants[needs])
        return is_possible and self.rng.random() < chance

    def _through_fifo(self, transfer, move, rest, gate):
        """A microthread fills a FIFO. Another empties it, or a task that each push may wake."""
        channel, name = move.source, f"self.fifo_{next(self.serial)}"
        length, counter = move.words * (1 + channel.packed), f"self.count[{channel.number}]"
        fill = self._start(name, f"self.in_{channel.number}[:{length}]", "then=None")
        later = self._perform(transfer, rest, gate)
        if move.sink not in (None, channel):
            self.fifos[name] = channel.type, ""
            drain = self._start(f"self.out_{move.sink.number}[:{length}]", name, f"then={self._task(later)}")
            return [*self.rng.sample([fill, drain], 2), *self._meddle()]
        if move.sink:
            return [self._start(*self._operands(move), f"then={self._task(later)}")]
        left = f"pe.circular(self.{channel.type}, {counter}, {length} - {counter})"
        body = [f"{counter} += pe.attempt({left}, {name})", f"if {counter} == {length}:"]
        task = self._task([*body, *indented([f"{counter} = 0", *later])])
        self.fifos[name] = channel.type, f"on_push={task}"
        return [fill, f"pe.activate({task})", *self._meddle()]

    def _steps(self, steps, gate):
        """One task starts each step. Of the step's moves, one activates it again and one unblocks it."""
        name, counter = f"step_{next(self.serial)}", f"self.count[{steps.counter.number}]"
        task = f"self.{name}"
        body = [f"{counter} += 1", f"if {counter} > {steps.count}:"]
        body += indented([f"{counter} = 0", f"pe.unblock({gate})"])
        for parity, moves in enumerate(steps.groups):
            lines = [*self._delay(), *[f"pe.block({task})"] * (len(moves) - 1)]
            for move, option in zip(self.rng.sample(moves, len(moves)), ("then", "unblock"), strict=False):
                lines += [self._start(*self._operands(move), f"{option}={task}")]
            body += [f"elif {counter} & 1 == {parity}:", *indented(lines + self._meddle())]
        return [f"pe.activate({self._task(body, name)})"]

    def _start(self, destination, source, option):
        priority = self.rng.choice(["low", "low", "medium", "high"])
        return f"pe.start({destination}, {source}, {option}, priority={priority!r})"

    def _operands(self, action):
        rng = self.rng
        if isinstance(action, Control):
            arguments = [f"Command.{command}" for command in action.commands]
            arguments += ["task=self.marked"] * action.has_task
            arguments += ["data=self.hash"] * (action.has_task and len(action.commands) < 2)
            arguments += ["sentinel=True"] * action.is_sentinel
            return f"self.out_{action.channel.number}[:]", f"pe.control({', '.join(arguments)})"
        channel = action.source or action.sink
        length = 2 * action.words - rng.randint(0, 1) if channel.packed else action.words
        if rng.random() < self.mischief:
            length += rng.choice([-1, 2, 30] if length < 80 else [-1])
        memory, other = (self._view(channel.type, length, streamed=True) for _ in range(2))
        if action.source:
            queue = f"self.in_{action.source.number}[:{length}]"
            forms = [queue] * 3 + [f"{memory} + {queue}", f"{other} + 3 * {queue}", f"max({queue}, {other})"]
            forms = [f"{queue} - self.in_{action.also.number}"] if action.also else forms
        else:
            forms = [memory] * 4 + [f"{memory} - {other}", f"{channel.type}(pe.x)"]
        destination = f"self.out_{action.sink.number}[:{length}]" if action.sink else f"{memory}[:]"
        if action.sink and channel.type.endswith("16") and not channel.packed and rng.random() < 0.5:
            destination = f"pe.indexed({destination}, self.hash)[:]"
        is_plain = self.traffic.streaming and rng.random() < action.plain
        source = forms[0] if is_plain else rng.choice(forms)
        destination = f"pe.advancing({destination})[:]" if action.advances else destination
        return destination, source + ", on_control=True" * action.is_cut

    def _receive_by_task(self, move, gate):
        channel, held = move.source, self.rng.random() < 0.5
        counter, task = f"self.count[{channel.number}]", f"self.take_{channel.number}"
        finish = [f"{counter} = 0", f"pe.unblock({gate})", *[f"pe.block({task})"] * held]
        self._data_task(
            channel, [f"{counter} += 1", f"if {counter} == {move.words}:", *indented(finish)], held
        )
        return [f"pe.unblock({task})"]

    def _data_task(self, channel, ending, blocked):
        body = [self._mix("word"), *(self._statement(0) if self.rng.random() < 0.5 else []), *ending]
        name = f"take_{channel.number}"
        self.data_tasks[channel] = self._task(body, name, blocked, "data_task", "self, word: u32")

    def _set_up(self, channel):
        color, sides = channel.color, f"self.route[{channel.number}]"
        lines = [f"pe.set_route({color}, {sides}[0], {sides}[1])"]
        for position in range(1, max(map(len, channel.routes.values()), default=0)):
            rx, tx = f"{sides}[{2 * position}]", f"{sides}[{2 * position + 1}]"
            lines += [f"if {rx} | {tx}:", f"    pe.set_switch({color}, {position}, {rx}, {tx})"]
        lines += [f"pe.set_switch_mode({color}, {channel.ring}, Pop.{channel.pop.name})"]
        if channel.parked_on is not None:
            lines += [f"pe.tie(self.{side}_{channel.number}, {color})" for side in ("in", "out")]
        return [f"if self.launch == 0 and {sides}[0]:", *indented([*lines, f"pe.release_color({color})"])]

    def _reverser(self, channel, role, gate):
        sides, counter = f"self.route[{channel.number}]", f"self.count[{channel.number}]"
        body = [
            f"{sides}[0], {sides}[1] = {sides}[1], {sides}[0]",
            f"pe.set_route({channel.color}, {sides}[0], {sides}[1])",
            f"pe.release_color({channel.color})",
            *self._noise(),
            f"{counter} ^= 1",
            f"if {counter} == 0 and {role} > 0:",
            f"    pe.unblock({gate})",
        ]
        self._method(f"@teardown_task(color={channel.color})", f"reverse_{channel.number}(self)", body)

    # Stray code between the transfers

    def _view(self, type, length, streamed=False):
        room = self.traffic.span
        if length > 0 and self.rng.random() < (0.08 if self.traffic.streaming else 0.2):
            return self._walk(type, length)
        stride = self.rng.choice([stride for stride in STRIDES if abs(stride) * length <= room])
        span = abs(stride) * max(length - 1, 0)
        start = self.rng.randrange(min(room - span, 24)) + (span if stride < 0 else 0)
        start += self.rng.randrange(0, self.traffic.length, room)
        if streamed and length:
            self.streamed.append((type, start, length, stride))
        return f"pe.view(self.{type}, {start}, {length}, {stride})"

    def _walk(self, type, length):
        rng, lengths = self.rng, []
        if rng.random() < 0.4:
            return f"pe.circular(self.{type}[2:{rng.randint(3, 60)}], self.hash, {length})"
        for _ in range(rng.randint(1, 3)):
            lengths.append(rng.choice([factor for factor in range(1, 9) if length % factor == 0]))
            length //= lengths[-1]
        lengths.insert(rng.randint(0, len(lengths)), length)
        strides = [rng.choice([s for s in STRIDES if abs(s) * (count - 1) < 30]) for count in lengths]
        start = sum(
            -stride * (count - 1) for count, stride in zip(lengths, strides, strict=True) if stride < 0
        )
        return f"pe.view(self.{type}, {start}, {lengths}, {strides})"

    def _mix(self, value):
        """Folding what the code sees into one word keeps the evidence until the digest."""
        return f"self.hash = self.hash * 33 + u32({value})"

    def _read(self, type, element):
        return f"self.total += f32({element})" if type.startswith("f") else self._mix(element)

    def _delay(self):
        """Makes receivers late, and rivals arrive in mid-stream."""
        if not self.traffic.streaming or self.rng.random() < 0.6:
            return []
        by_pe = [f"for _ in range(self.hash & {self.rng.choice([15, 63])}):", "    pass"]
        return self.rng.choice([by_pe, by_pe, ["pe.spend(PAUSES[2])"], ["pe.spend(PAUSES[3])"]])

    def _meddle(self):
        """Stray code for while a stream is under way."""
        delay = self._delay()
        return delay + (self._statement(0) if delay else []) + self._noise()

    def _noise(self, first_chore=0):
        statements = range(self.rng.randint(0, self.busyness))
        return [line for _ in statements for line in self._statement(first_chore)]

    def _statement(self, first_chore):
        """A chore only activates later ones, so the chain ends."""
        rng = self.rng
        if rng.random() < self.mischief:
            return [f"if self.hash % {rng.choice([1, 4, 16])} == 0:", *indented(self._mischief())]
        type, start, length, stride = rng.choice(self.streamed[-4:] or [(rng.choice(TYPES), 0, 20, 1)])
        if length > MAX_STRAY:
            start, length = start + stride * rng.randrange(length - MAX_STRAY), MAX_STRAY
        hot = f"pe.view(self.{type}, {start}, {length}, {stride})"
        element = f"self.{type}[{start + stride * rng.choice([0, length - 1, rng.randrange(length)])}]"
        a, b = self._view(type, length), self._view(type, length)
        formula = rng.choice([a, "7", f"{a} + {b}", f"{hot} - {b}", f"{a} + 2 * {b}", f"-{hot}", f"abs({a})"])
        chore, passes = f"self.chore_{rng.randrange(CHORES)}", f"self.hash & {rng.choice([1, 7, 31])}"
        choices = [
            [self._read(type, element)],
            [f"{element} += 1"],
            [f"for _ in range({passes}):", f"    {self._read(type, element)}", f"    {element} += 1"],
            [f"for each_{type} in {hot}:", f"    {self._read(type, f'each_{type}')}"],
            [f"{hot}[:] = {formula}"],
            [f"{b}[:] = {formula}"],
            ["self.cursor = self.f32[:8]", "self.cursor[:] = self.cursor * 0.5", "self.cursor += 1.0"],
            [f"pe.spend(PAUSES[{rng.randrange(3)}])"],
            [f"for _ in range({passes}):", "    pass"],
            [f"pe.block({chore})"],
            [f"pe.unblock({chore})"],
            [self._mix("self.hash // 7")],
            [f"self.total += math.{rng.choice(['sqrt', 'log', 'sin', 'tanh'])}(f32({element}))"],
            [f"print('{type}', {element}, self.hash)"],
        ]
        if self.is_exotic:
            name = f"self.fifo_{type}"
            self.fifos[name] = type, "on_push=self.woken, on_pop=self.woken"
            choices += [
                [self._mix(f"pe.attempt({name}, {a})")],
                [self._mix(f"pe.attempt({b}, {a} + {name})")],
            ]
            choices += [[self._mix(f"len({rng.choice(list(self.fifos))})")]]
        if self.stamps:
            choices += [[self._mix("pe.clock()")], ["pe.timestamp(self.stamp)", self._mix("self.stamp[0]")]]
        if self.is_exotic and self.traffic.constants["queues.flush"]:
            queue = f"self.{rng.choice(['in', 'out'])}_{rng.choice(self.traffic.channels).number}"
            choices += [[f"pe.flush({queue}, then=self.woken)"]]
        if first_chore < CHORES:
            choices += [[f"pe.activate(self.chore_{rng.randrange(first_chore, CHORES)})"]] * 3
            choices += [["self.goto(self.FIRST)"]]
        return rng.choice(choices)

    def _mischief(self):
        if not (channels := [channel for channel in self.traffic.channels if channel.may_reroute]):
            return []
        rng, channel = self.rng, self.rng.choice(channels)
        number, color, other = channel.number, channel.color, rng.choice(channels).color
        command = rng.choice(["ADVANCE", "RESET", "TEARDOWN"])
        # The compiler lets any queue be used on a color that the code may reroute.
        reroute = ["if self.launch < 0:", f"    pe.set_route({color}, RAMP, RAMP)"]
        return reroute + rng.choice(
            [
                [f"self.u32[self.hash % {2 * self.traffic.length}] = 1"],
                [f"self.u32[:8] = pe.view(self.u32, self.hash % {2 * self.traffic.length}, 8)"],
                ["self.u32[:8] = pe.view(self.u32, 5, (2, 4), (self.hash % 999, -1))"],
                [self._mix("self.hash // (self.hash & 4)")],
                ["assert self.hash & 2, f'{self.total:.2f} and {self.u32[:2]}'"],
                ["while self.u32[3] & 1:", "    pass"],
                [f"pe.start(self.out_{number}, self.{channel.type}[:3])"],
                [f"pe.start(self.{channel.type}[:3], self.in_{number}, thread={rng.randrange(QUEUES)})"],
                [f"self.out_{number}[:] = pe.control(Command.{command})"],
                [f"self.out_{number}[:] = pe.control(task=9)"],
                [f"pe.tie(self.{rng.choice(['in', 'out'])}_{number}, {other})"],
                [f"pe.set_route({color}, {1 << rng.randrange(5)}, {1 << rng.randrange(5)})"],
                [f"pe.release_color({color})"],
            ]
        )
