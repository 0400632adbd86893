"""The changes that would shorten a critical path most. To add a kind, write a method and list it in `all`."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import dropwhile, pairwise
from math import ceil, log2

import numpy as np

from wsesim.engine.wafer import Wafer
from wsesim.errors import Source, counted
from wsesim.image.isa import LINKS, PORT_NAMES, RAMP
from wsesim.observe.critical_path import KINDS, OF_HOST, CriticalPath
from wsesim.observe.findings import Advice
from wsesim.observe.path.walk import CORE, Stretch, Walk
from wsesim.observe.profile import Profile

MAX_ADVICE = 5
_LEAST_GAIN = 0.01  # of the kernels' cycles
_OVERLOAD = 1.25  # times the mean PE's work
_SHORTEST_CHAIN = 4  # PEs that pass the path on
_WORKING = ("vector", "scalar", "declared")


@dataclass(frozen=True)
class _Relay:
    """A PE passes the path on to another."""

    tile: int
    cycle: int
    source: Source | None


class Adviser:
    """A gain is at most the cause's cycles on the path, and leaves time for the busiest PE and link."""

    def __init__(self, profile: Profile, path: CriticalPath, walk: Walk, wafer: Wafer) -> None:
        self._profile, self._path, self._walk, self._machine = profile, path, walk, wafer.machine
        working = [profile.activities.index(name) for name in _WORKING]
        self._work = profile.by_state.sum(axis=2)[..., working].sum(axis=-1)  # [y, x]: cycles
        self._spacings = np.stack([wafer.links.spacings(port) for port in range(LINKS)], axis=-1)
        self._link_use = profile.hops.sum(axis=2) * self._spacings  # [y, x, side]: cycles
        self._width = wafer.image.width
        self._on_mesh = path.cycles - sum(path.causes.get(kind, 0) for kind in OF_HOST)
        self._least_gain = max(_LEAST_GAIN * profile.cycles, 1)

    def all(self) -> list[Advice]:
        kinds = self._clashes, self._links, self._seams, self._sends, self._overload, self._chains, self._host
        found = [advice for kind in kinds for advice in kind() if advice.gain >= self._least_gain]
        return sorted(found, key=lambda advice: -advice.gain)[:MAX_ADVICE]

    def _limited(
        self, gain: float, work: np.ndarray | None = None, link_use: np.ndarray | None = None
    ) -> tuple[int, str]:
        """The gain and the next limit, given the cycles of each PE and of each link after a change."""
        work = self._work if work is None else work
        link_use = self._link_use if link_use is None else link_use
        floor = int(max(work.max(), link_use.max()))
        if link_use.max() > work.max():
            tile, port = divmod(int(link_use.argmax()), LINKS)
            then = f"the link {PORT_NAMES[port]} of PE {self._pe(tile)} is in use for {floor:,} cycles"
        else:
            then = f"PE {self._pe(int(work.argmax()))} has {floor:,} cycles of work"
        return round(min(gain, self._on_mesh - floor)), then

    def _pe(self, tile: int) -> tuple[int, int]:
        return tile % self._width, tile // self._width

    def _clashes(self) -> Iterator[Advice]:
        for clash in self._profile.clashes:
            if clash.source in self._path.lines:
                lost = self._path.by_line[self._path.lines.index(clash.source), KINDS.index("bank_clash")]
                saved = self._profile.by_line[..., self._profile.lines.index((clash.source, "bank_clash"))]
                gain, then = self._limited(lost * clash.cured, self._work - saved * clash.cured)
                finding = f"bank clashes between {clash.arrays} take {lost:,} cycles"
                yield Advice("bank_clash", finding, clash.cure, gain, then, clash.source, clash.pe)

    def _links(self) -> Iterator[Advice]:
        for (tile, port), link in self._walk.shared_links.items():
            if len(link.turns) < 2 or link.cycles < self._least_gain:
                continue
            colors, link_use = sorted(link.turns), self._link_use
            if port < LINKS:
                way, change = f"link {PORT_NAMES[port]} of", "route them over different links"
                shared = self._profile.hops[:, :, colors]  # the colors may go on together
                link_use = link_use - (shared.sum(axis=2) - shared.max(axis=2)) * self._spacings
            else:
                way, change = "ramp to" if port == RAMP else "ramp from", "let different PEs handle them"
            share_of_others = 1 - max(link.turns.values()) / link.turns.total()
            gain, then = self._limited(link.cycles * share_of_others, link_use=link_use)
            names = " and ".join(map(str, colors))
            finding = f"colors {names} share the {way} PE {self._pe(tile)} for {link.cycles:,} cycles"
            yield Advice("link", finding, change, gain, then, link.first.source, self._pe(tile))

    def _seams(self) -> Iterator[Advice]:
        by_place = Counter[tuple[Source | None, int]]()
        for stretch, cycles in self._walk.on_seams:
            by_place[stretch.source, stretch.tile] += cycles
        for (source, tile), _ in by_place.most_common(1):
            gain, then = self._limited(by_place.total(), link_use=self._profile.hops.sum(axis=2))
            finding = f"wavelets take {by_place.total():,} cycles to cross the seams between wafers"
            change = "keep PEs that wait for each other on one wafer, or send fewer words across"
            yield Advice("seam", finding, change, gain, then, source, self._pe(tile))

    def _sends(self) -> Iterator[Advice]:
        by_line = defaultdict(list)
        for send in self._walk.blocking_sends:
            by_line[send.source].append(send)
        for source, sends in by_line.items():
            gain, then = self._limited(sum(min(send.cycles, send.work_after) for send in sends))
            held = sum(send.cycles for send in sends)
            finding = f"a send holds the core for {held:,} cycles, with work to come"
            change = "give the send to a microthread, if that work does not overwrite what it sends"
            pe = self._pe(max(sends, key=lambda send: send.cycles).tile)
            yield Advice("blocking_send", finding, change, gain, then, source, pe)

    def _overload(self) -> Iterator[Advice]:
        work, on_path = self._work, np.zeros(self._work.size, np.int64)
        tiles, starts, ends = self._walk.legs.T
        np.add.at(on_path, tiles, ends - starts)
        mean = work.sum() / max(np.count_nonzero(work), 1)
        is_heavy = work > _OVERLOAD * mean
        on_path *= is_heavy.ravel()
        if not on_path.any():
            return
        tile, usual = int(on_path.argmax()), int(work[~is_heavy].max())
        own, others = int(work.flat[tile]), int(is_heavy.sum()) - 1
        gain, then = self._limited(min(on_path.sum(), own - max(mean, usual)), np.where(is_heavy, mean, work))
        dropped, _ = self._limited(min(on_path.sum(), own - usual), np.where(is_heavy, 0, work))
        finding = f"PE {self._pe(tile)} works for {own:,} cycles, and the mean PE for {mean:,.0f}"
        if others:
            finding += f", with {counted(others, 'other PE')} also well above that"
        change = "share that work evenly among the PEs"
        if dropped > gain:
            change += f"; dropping the excess would gain {dropped:,} cycles"
        yield Advice("slow_pe", finding, change, gain, then, self._line_of_excess(tile), self._pe(tile))

    def _line_of_excess(self, tile: int) -> Source | None:
        """The one at which a PE's work exceeds the mean most."""
        by_line, lines = self._profile.by_line, self._profile.lines
        excess = by_line[divmod(tile, self._width)] - by_line.mean(axis=(0, 1))
        excess *= [kind in _WORKING for _, kind in lines]
        return lines[int(excess.argmax())][0]

    def _chains(self) -> Iterator[Advice]:
        by_line = defaultdict(list)
        for relays in _runs_of_relays(self._walk.stretches):
            by_line[relays[1].source].append(relays)
        for source, chains in by_line.items():
            wanted = sum(self._gain_of_tree(relays, len(chains)) for relays in chains)
            gain, then = self._limited(wanted)
            if gain < wanted / 2:  # the PEs have work of their own meanwhile, so they hardly wait
                continue
            longest = max(chains, key=len)
            pes, cycles = len(longest) + 1, sum(each[-1].cycle - each[0].cycle for each in chains)
            finding = f"up to {pes} PEs in a row each wait for the one before, for {cycles:,} cycles"
            change = "use a tree, pass data on in smaller pieces, or let the routers pass it on"
            yield Advice("chain", finding, change, gain, then, source, self._pe(longest[0].tile))

    def _gain_of_tree(self, relays: list[_Relay], repeats: int) -> float:
        """A tree takes a step for each doubling. Its wavelets go just as far, and as many cross a link."""
        places, length = [self._pe(relay.tile) for relay in relays], relays[-1].cycle - relays[0].cycle
        hops = sum(abs(a[0] - b[0]) + abs(a[1] - b[1]) for a, b in pairwise(places))
        first, end = (bisect_left(self._walk.slow_hops, (each.cycle,)) for each in (relays[0], relays[-1]))
        length -= hops * self._machine["router.hop_cycles"]
        length -= sum(extra for _, extra in self._walk.slow_hops[first:end])
        busy = max(int(self._link_use[y, x].max()) for x, y in places) / repeats
        spared = len(relays) - ceil(log2(len(relays) + 1))
        return max(min(length / (len(relays) - 1) * spared, length - busy), 0)

    def _host(self) -> Iterator[Advice]:
        then, causes = f"the mesh takes {self._on_mesh:,} cycles", self._path.causes
        launches = sum(each.kind == "launch" for each in self._walk.stretches)
        for kind, what, spared, change in (
            ("copy", "copies", 1, "make fewer and smaller copies, with nonblock=True, or use more channels"),
            ("stream", "streams", 1, "stream to more PEs at once, or keep the data on the mesh"),
            ("launch", f"{launches:,} launches", 1 - 1 / max(launches, 1), "loop on the PEs, in one launch"),
        ):
            if cycles := causes.get(kind, 0):
                source = self._path.lines[int(self._path.by_line[:, KINDS.index(kind)].argmax())]
                finding = f"the host's {what} take {cycles:,} cycles"
                yield Advice("host", finding, change, round(spared * cycles), then, source, None)


def _runs_of_relays(stretches: list[Stretch]) -> Iterator[list[_Relay]]:
    """In each, ever new PEs pass the path on by one line, or by two in turns."""
    stays = [each for each in stretches if each.kind in (CORE, "thread", "datapath", *OF_HOST)]
    relays = [_Relay(a.tile, a.end, a.source) for a, b in pairwise(stays) if a.tile != b.tile]
    run: list[_Relay] = []
    seen: set[int] = set()
    for relay in relays:
        if relay.tile in seen or (len(run) > 2 and relay.source not in (run[-1].source, run[-2].source)):
            yield from _if_long(run)
            run, seen = [], set()
        run.append(relay)
        seen.add(relay.tile)
    yield from _if_long(run)


def _if_long(run: list[_Relay]) -> Iterator[list[_Relay]]:
    """Its first relays may be the last of another phase, with all of a PE's own work in between."""
    own = {relay.source for relay in run[2:]}
    relays = list(dropwhile(lambda relay: relay.source not in own, run))
    if len(relays) >= _SHORTEST_CHAIN:
        yield relays
