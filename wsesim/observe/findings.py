"""The smaller parts of a profile."""

from dataclasses import dataclass

from wsesim.errors import Source


@dataclass(frozen=True)
class Work:
    """What one line has done by one kind of operation, on all PEs."""

    source: Source
    operation: str  # such as "f32 multiply_add"
    elements: int
    flops: int
    sram_bytes: int


@dataclass(frozen=True)
class Latency:
    """Of one color's wavelets, in cycles from entering an output queue to arriving in an input queue."""

    color: int
    wavelets: int  # that were timed. A multicast counts once for each core that gets it
    mean: float
    held: float  # the part of that in which a wavelet waited for a link, for room or for those ahead
    p50: int
    p99: int
    longest: int


@dataclass(frozen=True)
class Operand:
    name: str  # of the array that it starts in
    address: int
    stride: int  # bytes
    bank: int


@dataclass(frozen=True)
class Clash:
    """A line that loses cycles to bank clashes, and its operation that lost most."""

    source: Source
    cycles: int  # on all PEs
    pe: tuple[int, int]
    kernel: str
    operands: list[Operand]
    cure: str
    cured: float  # the share of the loss that the cure removes

    @property
    def arrays(self) -> str:
        names = [f"'{each.name}' at {each.address:,} (bank {each.bank})" for each in self.operands]
        return " and ".join(names + ["itself"] * (len(names) == 1))


@dataclass(frozen=True)
class Advice:
    kind: str
    finding: str
    change: str
    gain: int  # the most cycles by which the change shortens the run
    then: str  # what limits the run after it
    source: Source | None
    pe: tuple[int, int] | None


@dataclass(frozen=True)
class Assumed:
    """Cycles that rest on the machine's assumed constants."""

    of: str  # what `whole` counts
    whole: int
    cycles: dict[str, int]  # by constant, the most first
    declared: int  # further cycles, whose cost the program itself has given

    @property
    def share(self) -> float:
        return sum(self.cycles.values()) / max(self.whole, 1)
