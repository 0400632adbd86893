"""Random traffic: routes over the mesh, and what the PEs on them must do.

A program is a list of transfers, which every PE works through in the same order. That is why most
programs finish. Each transfer is laid out many times over the mesh, on the same colors.

A streaming program has what `fast` needs to run ahead: long and sparse streams of 32-bit words, and
no task that a wavelet can start.
"""

from dataclasses import dataclass, field, replace
from itertools import pairwise, takewhile

from random_programs.machines import COLORS, QUEUES, least_room
from wsesim import EAST, NORTH, RAMP, SOUTH, WEST, CounterFilter, Pop, RangeFilter, SparseFilter

TYPES = ("f32", "u32", "f16", "i16")
SHORT_SPAN, LONG_SPAN = 128, 512  # the elements that one operand can reach over
MAX_WAITS = 8  # keeps a kernel within its task ids
STEPS = {WEST: (0, -1), EAST: (0, 1), NORTH: (-1, 0), SOUTH: (1, 0)}
OPPOSITE = {WEST: EAST, EAST: WEST, NORTH: SOUTH, SOUTH: NORTH}


@dataclass(eq=False)
class Channel:
    """A color, with an input and an output queue on every PE."""

    number: int
    color: int
    type: str
    packed: bool
    late: bool  # the code sets up the routes, which start in teardown
    parked_on: int | None  # the color that the queues have until then
    ring: bool = False
    pop: Pop = Pop.NEVER
    routes: dict = field(default_factory=dict)  # by (y, x): [rx, tx] for each switch position
    filter: object = None
    swaps: dict | None = None  # by (y, x): whether along x, and whether along y
    is_hosts: bool = False

    @property
    def may_reroute(self):
        return self.swaps is None and not self.is_hosts


@dataclass
class Move:
    """Wavelets from a channel or from memory, to a channel or to memory."""

    source: Channel | None
    sink: Channel | None
    words: int
    by_task: bool = False  # a data task may take them
    plain: float = 0.9  # in a streaming program, the chance that nothing is computed on the way
    also: Channel | None = None  # a second source
    advances: bool = False  # the sender's switch
    is_cut: bool = False  # by a control wavelet


@dataclass
class Control:
    channel: Channel
    commands: tuple[str, ...] = ()
    has_task: bool = False
    is_sentinel: bool = False


@dataclass
class Launch:
    """A send that nothing waits for, on the microthread of a spare channel."""

    move: Move
    spare: Channel


@dataclass
class Steps:
    """Groups of moves, taken in turn. Those of one group run side by side."""

    groups: list[list[Move]]
    count: int
    counter: Channel


@dataclass
class Handled:
    """Waiting until the channel's teardown handler has run twice."""

    channel: Channel


@dataclass
class Transfer:
    channels: list[Channel]
    scripts: list[list]  # the actions of each role
    roles: dict = field(default_factory=dict)  # by (y, x)
    asynchronous: bool = False  # tasks must be able to run in the middle of it
    reverses: bool = False  # a teardown handler turns the route round
    endless: bool = False  # nobody waits for it, and data tasks take whatever arrives
    kind: str = ""


class Traffic:
    def __init__(self, rng, has_kernel, constants, streaming):
        self.rng, self.has_kernel, self.streaming = rng, has_kernel, streaming
        self.constants = constants
        self.span = LONG_SPAN if streaming else SHORT_SPAN
        self.length = self.span * (1 + streaming)  # of each array: two streams need not share memory
        self.channels, self.transfers, self._room = [], [], least_room(constants)
        self._colors = rng.sample(range(COLORS), COLORS)
        self._longest = rng.choice([4, 16, 40])
        kinds = [self._multicast, self._multicast, self._pipeline, self._gather, self._scatter]
        kinds += [self._reversal, self._switchyard, self._loopback, self._message]
        kinds += [self._merge] * 2 * constants["router.several_inputs"]
        if streaming:
            kinds = [self._chain] * 6 + [self._exchange] * 3 + [self._circuit] * 2 + [self._junction] * 3
            kinds += [self._pipeline, self._multicast, self._gather, self._scatter, self._loopback]
        kinds += [self._host] + [self._swap] * 2 * constants["router.color_swap"]
        kinds += [self._confluence] * 2 * constants["vector.two_inputs"]
        for _ in range(rng.randint(1, 3 if streaming else 6)):
            if len(self.channels) <= QUEUES - 3 - streaming and self._waits() <= MAX_WAITS:
                kind = rng.choice(kinds)
                self.transfers.append(replace(kind(), kind=kind.__name__))

    def _waits(self):
        """The most completion tasks that a kernel cannot do without."""
        return sum(len(script) - 1 for t in self.transfers if t.asynchronous for script in t.scripts)

    def _channel(self, like=None, may_be_late=True):
        rng = self.rng
        type = like.type if like else rng.choice(TYPES + ("f32", "u32") * 8 * self.streaming)
        packed = like.packed if like else type.endswith("16") and rng.random() < 0.6
        late = may_be_late and rng.random() < (0.1 if self.streaming else 0.2)
        parked_on = self._colors.pop() if late and rng.random() < 0.6 else None
        self.channels.append(Channel(len(self.channels), self._colors.pop(), type, packed, late, parked_on))
        return self.channels[-1]

    def _words(self, shares=1):
        """For the newest channel, whose receivers take `shares` times as many."""
        if self.streaming and not self.channels[-1].packed and self.rng.random() < 0.85:
            return int(self.rng.triangular(40, 400 // shares, 400 // shares))
        return self.rng.randint(1, self._longest)

    def _origins(self):
        height, width = self.has_kernel.shape
        sparseness = self.rng.choice([5, 50, 50]) if self.streaming else 2
        places = [(y, x) for y in range(height) for x in range(width) if self.has_kernel[y, x]]
        return self.rng.choices(places, k=len(places) // sparseness + 1)

    def _walk(self, start, *taken):
        """A path that avoids itself and `taken`, as (side left by, PE reached) for each hop."""
        height, width = self.has_kernel.shape
        hops, visited, (y, x), side = [], {start}, start, None
        # A stream that winds all over a small mesh is never free of rivals.
        lengths = [1, 1, 2, 3, height // 2, height] if self.streaming else [1, 1, 2, 3, 5, 8, 30]
        for _ in range(self.rng.choice(lengths)):
            onward = {
                side: to
                for side, (down, right) in STEPS.items()
                if 0 <= (to := (y + down, x + right))[0] < height and 0 <= to[1] < width
                if not any(to in pes for pes in (visited, *taken))
            }
            if not onward:
                break
            if side not in onward or self.rng.random() < (0.1 if self.streaming else 0.3):
                side = self.rng.choice(list(onward))
            y, x = onward[side]
            visited.add((y, x))
            hops.append((side, (y, x)))
        return hops

    def _tree(self, channel, root, branches, busy=()):
        """Route from `root` to the ends of some branches, and return those ends."""
        if root in channel.routes:
            return []
        routes, ends = {root: [0, 0]}, []
        for _ in range(branches):
            here = self.rng.choice(list(routes))
            hops = self._walk(here, routes, channel.routes)
            while hops and (not self.has_kernel[hops[-1][1]] or hops[-1][1] in busy):
                hops.pop()
            for side, to in hops:
                routes[here][1] |= side
                routes[to], here = [OPPOSITE[side], 0], to
            if hops:
                routes[here][1] |= RAMP
                ends.append(here)
        if ends:
            routes[root][0] = RAMP
            channel.routes |= {at: [route] for at, route in routes.items()}
        return ends

    def _lines(self, channel, stops):
        """Route unbranched paths. Yields the ends of each and `stops` PEs between them, or None for all."""
        for origin in self._origins():
            count = len(channel.routes)
            if self._tree(channel, origin, 1):
                path = list(channel.routes)[count:]
                between = [at for at in path[1:-1] if self.has_kernel[at]]
                if stops is None and len(between) == len(path) - 2:
                    yield path
                elif stops is not None and len(between) >= stops:
                    yield [path[0], *sorted(self.rng.sample(between, stops), key=path.index), path[-1]]
                else:
                    for at in path:
                        del channel.routes[at]

    def _multicast(self):
        channel, first, second = self._channel(), self._words(2), self._words(2)
        marks = [] if self.streaming else [Control(channel, has_task=True)] * self.rng.choice([0, 0, 0, 1, 3])
        sender = [Move(None, channel, first), *marks, Move(None, channel, second)]
        words = first + second
        if not marks and self.rng.random() < 0.4:
            passes = self.rng.randint(1, words)
            channel.filter, words = CounterFilter(words, passes, start=self.rng.randrange(words)), passes
        receiver = [Move(channel, None, words, by_task=True)]
        transfer = Transfer([channel], [sender, receiver], asynchronous=bool(marks))
        for origin in self._origins():
            if ends := self._tree(channel, origin, self.rng.choice([1, 1, 2, 5])):
                transfer.roles |= {origin: 0} | dict.fromkeys(ends, 1)
        return transfer

    def _chain(self):
        return self._pipeline(branching=False)

    def _pipeline(self, branching=True):
        """Each stage forwards to the next, or adds and sends."""
        first, words = self._channel(), self._words()
        channels = [
            first,
            *(self._channel(first) for _ in range(self.rng.choice([1, 1, 2] if branching else [0, 1, 1, 2]))),
        ]
        relays = [[Move(source, sink, words)] for source, sink in pairwise([None, *channels])]
        transfer = Transfer(channels, relays + [[Move(channel, None, words)] for channel in channels])

        def extend(at, stage):
            transfer.roles[at] = None  # keeps its own branches from ending here
            branches = stage + 1 if branching else 1
            ends = stage < len(channels) and self._tree(channels[stage], at, branches, transfer.roles)
            if ends:
                transfer.roles |= {at: stage} | dict.fromkeys(ends)
                for end in ends:
                    extend(end, stage + 1)
            elif stage:
                transfer.roles[at] = len(channels) + stage - 1
            else:
                del transfer.roles[at]

        for origin in self._origins():
            if origin not in transfer.roles:
                extend(origin, 0)
        return transfer

    def _gather(self):
        """The sender nearest to the receiver goes first, and then lets the next one through."""
        channel, words, stops = self._channel(), self._words(3), self.rng.randint(1, 2)
        channel.pop = self.rng.choice([Pop.NEVER, Pop.ON_ADVANCE, Pop.ON_ADVANCE_OR_NOP])
        scripts = [[Move(None, channel, words), Control(channel, (last,))] for last in ("RESET", "ADVANCE")]
        if self.rng.random() < 0.4:
            scripts[1] = [Move(None, channel, words, advances=True)]
        transfer = Transfer([channel], [*scripts, [Move(channel, None, words * (stops + 1), by_task=True)]])
        for farthest, *between, receiver in self._lines(channel, stops):
            transfer.roles |= {farthest: 0, receiver: 2} | dict.fromkeys(between, 1)
            for at in between:
                ((rx, tx),) = channel.routes[at]
                channel.routes[at] = [[RAMP, tx], [rx, 0]]
        return transfer

    def _message(self):
        """The receivers do not know its length."""
        channel, words, has_task = self._channel(), self._words(), self.rng.random() < 0.4
        sender = [Move(None, channel, words), Control(channel, has_task=has_task, is_sentinel=not has_task)]
        channel.filter = [None, SparseFilter(3, 3), RangeFilter(0, 0xFFFF)][words % 3]  # each lets all pass
        receiver = [Move(channel, None, words + 2, is_cut=True)]
        transfer = Transfer([channel], [sender, receiver], asynchronous=True)
        for origin in self._origins():
            if ends := self._tree(channel, origin, 2):
                transfer.roles |= {origin: 0} | dict.fromkeys(ends, 1)
        return transfer

    def _scatter(self):
        """Each receiver takes its share, and then passes the rest on."""
        channel, words, stops = self._channel(), self._words(), self.rng.randint(1, 2)
        sender = []
        for command in ["ADVANCE"] * stops + ["RESET"]:
            sender += [Move(None, channel, words), Control(channel, (command,))]
        transfer = Transfer([channel], [sender, [Move(channel, None, words, by_task=True)]])
        for origin, *receivers in self._lines(channel, stops):
            transfer.roles |= {origin: 0} | dict.fromkeys(receivers, 1)
            for at in receivers[:-1]:
                ((rx, tx),) = channel.routes[at]
                channel.routes[at] = [[rx, RAMP], [0, tx]]
        return transfer

    def _merge(self):
        """Routers that listen to their core and to a link at once."""
        channel, words, stops = self._channel(), self._words(), self.rng.randint(1, 2)
        scripts = [[Move(None, channel, words)], [Move(channel, None, words * (stops + 1), by_task=True)]]
        transfer = Transfer([channel], scripts)
        for *senders, receiver in self._lines(channel, stops):
            transfer.roles |= dict.fromkeys(senders, 0) | {receiver: 1}
            for at in senders:
                channel.routes[at][0][0] |= RAMP
        return transfer

    def _reversal(self):
        """There and back on one color, with a teardown after each way."""
        channel, there, back = self._channel(), self._words(), self._words()
        teardown = Control(channel, ("TEARDOWN",))
        caller = [Move(None, channel, there), teardown, Move(channel, None, back)]
        answerer = [Move(channel, None, there), Move(None, channel, back), teardown, Handled(channel)]
        scripts = [caller, answerer, [Handled(channel)]]
        transfer = Transfer([channel], scripts, asynchronous=True, reverses=True)
        for first, *between, last in self._lines(channel, None):
            transfer.roles |= {first: 0, last: 1} | dict.fromkeys(between, 2)
        return transfer

    def _switchyard(self):
        """Any commands, through any switches, to whoever gets the data."""
        rng, channel, sender = self.rng, self._channel(), []
        channel.ring, channel.pop = rng.random() < 0.6, rng.choice(list(Pop))
        counter = CounterFilter(3, 2, counts_data=rng.random() < 0.7, counts_control=True)
        channel.filter = rng.choice(
            [None, counter, SparseFilter(3, 1, next_period=4), RangeFilter(1, 0x8000)]
        )
        for _ in range(rng.randint(1, 3)):
            commands = rng.choices(["ADVANCE", "ADVANCE", "RESET", "NOP"], k=rng.choice([1, 1, 2, 3, 8]))
            sender += [Move(None, channel, rng.randint(1, 6))]
            sender += [Control(channel, tuple(commands), rng.random() < 0.4)]
        transfer = Transfer([channel], [sender], asynchronous=True, endless=True)
        for origin in self._origins():
            if self._tree(channel, origin, 5):
                transfer.roles[origin] = 0
        for positions in channel.routes.values():
            sides = list(positions[0][1])
            for _ in range(rng.randint(0, 3)):
                positions.append([0, sum(rng.sample(sides, rng.randint(1, len(sides))))])
        return transfer

    def _join(self, channel, path):
        """Route along neighbouring PEs, from the core of the first to that of the last."""
        sides = {step: side for side, step in STEPS.items()}
        onward = [sides[b[0] - a[0], b[1] - a[1]] for a, b in pairwise(path)]
        for at, rx, tx in zip(path, [RAMP, *map(OPPOSITE.get, onward)], [*onward, RAMP], strict=True):
            channel.routes[at] = [[rx, tx]]

    def _circuit(self):
        """Words go round and round between two cores, with room to spare for at least one."""
        there, laps = self._channel(), [self.rng.randint(1, 40) for _ in range(self.rng.randint(2, 5))]
        back, words = self._channel(there), self.rng.randrange(1, min(2 * self._room, 200))
        forwards = [Move(back, there, lap, plain=0) for lap in laps]
        head = [Move(None, there, words), *forwards, Move(back, None, words)]
        transfer = Transfer([there, back], [head, [Move(there, back, words + sum(laps))]])
        for origin in self._origins():
            count = len(there.routes)
            if self._tree(there, origin, 1):
                path = list(there.routes)[count:]
                self._join(back, path[::-1])
                transfer.roles |= {path[0]: 0, path[-1]: 1}
        return transfer

    def _exchange(self):
        """Each PE of a line sends to one neighbour while it receives from the other, both ways in turn."""
        first, words, count = self._channel(), self._words(2), self.rng.randint(2, 4)
        channels = [first, *(self._channel(first) for _ in range(3))]
        forth, back = channels[:2], channels[2:]  # each by the parity of the hop
        transfer, roles = Transfer(channels, [], asynchronous=True), {}
        for origin in self._origins():
            path = [origin, *(at for _, at in self._walk(origin, transfer.roles))]
            path = list(takewhile(lambda at: self.has_kernel[at] and at not in transfer.roles, path))
            for hop, pair in enumerate(pairwise(path)):
                self._join(forth[hop % 2], pair)
                self._join(back[hop % 2], pair[::-1])
            for place, at in enumerate(path if len(path) > 1 else []):
                role = (place % 2, place > 0, place < len(path) - 1)
                transfer.roles[at] = roles.setdefault(role, len(roles))
        for parity, has_earlier, has_later in roles:
            groups = [
                [Move(None, forth[parity], words)] * has_later
                + [Move(forth[1 - parity], None, words)] * has_earlier,
                [Move(None, back[1 - parity], words)] * has_earlier
                + [Move(back[parity], None, words)] * has_later,
            ]
            transfer.scripts.append([Steps(groups, count, first)])
        return transfer

    def _junction(self):
        """Two streams meet on one ramp, one of them after it has come through other cores."""
        first, words = self._channel(), self._words(2)
        relayed, direct = [first, self._channel(first)], self._channel(first)
        few = self.rng.choice([1, 5, words])
        scripts = [[Move(None, direct, words)], [Move(None, first, few)]]
        scripts += [[Move(relayed[parity], relayed[1 - parity], few)] for parity in (0, 1)]
        scripts += [[Move(direct, None, words), Move(last, None, few)] for last in relayed]
        transfer = Transfer([*relayed, direct], scripts)
        for origin in self._origins() * 3:
            path = [origin, *(at for _, at in self._walk(origin, transfer.roles))]
            path = list(takewhile(lambda at: self.has_kernel[at] and at not in transfer.roles, path))
            if len(path) >= 4:
                *upstream, junction, sender = path
                self._join(direct, [sender, junction])
                for hop, pair in enumerate(pairwise([*upstream, junction])):
                    self._join(relayed[hop % 2], pair)
                    transfer.roles[pair[0]] = 3 - hop % 2 if hop else 1
                transfer.roles |= {sender: 0, junction: 4 + (len(upstream) - 1) % 2}
        return transfer

    def _loopback(self):
        """Down the ramp again: the only traffic that a single PE can have."""
        channel, words, spare = self._channel(), self._words(), self._channel()
        script = [Launch(Move(None, channel, words), spare), Move(channel, None, words, by_task=True)]
        transfer = Transfer([channel], [script], dict.fromkeys(self._origins(), 0))
        channel.routes = {at: [[RAMP, RAMP]] for at in transfer.roles}
        return transfer

    def _host(self):
        """The host streams words in, and as many out."""
        channel, words = self._channel(may_be_late=False), self._words(2)
        channel.is_hosts = True
        script = [Move(channel, None, words), Move(None, channel, words)]
        script = self.rng.choice([script, [Move(channel, channel, words)]])
        return Transfer([channel], [script], dict.fromkeys(self._origins()[:8], 0))

    def _swap(self):
        """Twin colors take one path, and some routers on it exchange them."""
        even = next(color for color in self._colors if color % 2 == 0 and color + 1 in self._colors)
        self._colors = [color for color in self._colors if color // 2 != even // 2] + [even, even + 1]
        first, words = self._channel(may_be_late=False), self._words(2)
        twins = [first, self._channel(first, may_be_late=False)]
        groups = [[Move(None, twin, words) for twin in twins], [Move(twin, None, words) for twin in twins]]
        transfer = Transfer(twins, [[Steps([moves] * 2, 2, first)] for moves in groups], asynchronous=True)
        for sender, receiver in self._lines(first, 0):
            transfer.roles |= {sender: 0, receiver: 1}
        swaps = {at: (self.rng.random() < 0.5, self.rng.random() < 0.5) for at in first.routes}
        for twin in twins:
            twin.routes, twin.swaps = first.routes, swaps
        return transfer

    def _confluence(self):
        """One operation takes an element from each of two streams."""
        first, words = self._channel(), self._words(2)
        second = self._channel(first)
        scripts = [[Move(None, first, words)], [Move(None, second, words)]]
        transfer = Transfer([first, second], [*scripts, [Move(first, None, words, also=second)]])
        for sender, other, receiver in self._lines(first, 1):
            path = list(first.routes)
            self._join(second, path[path.index(other) : path.index(receiver) + 1])
            transfer.roles |= {sender: 0, other: 1, receiver: 2}
        return transfer
