"""Reading back a JSON result, which may be anything that a user has named."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from wsesim.files import check_version, convert, read_json
from wsesim.observe import ipu_profile as ipu
from wsesim.observe.plots.levels import is_count
from wsesim.observe.profile import ACTIVITIES
from wsesim.runs.result import SCHEMA

MAX_MIB = 64
_FIX = "give a file that `wsesim run --json` wrote"

Count = Annotated[int, Meta(ge=0, le=(1 << 63) - 1)]


class _Version(Struct):
    schema: int


class _Step(Struct):
    name: str
    activity: str
    cycles: Count


class _Profile(Struct):
    states: dict[str, dict[str, Count]] = {}
    steps: list[_Step] = []  # of an IPU


class SavedResult(Struct):
    """Cycles by activity and by state are sums over the PEs."""

    name: str
    machine: str
    digest: str
    options: dict[str, Any]
    constants: dict[str, Any]
    pes: Annotated[int, Meta(ge=1, le=1 << 48)]
    cycles: Count
    wavelet_hops: Count
    counters: dict[str, Count]
    program: dict[str, Any] = {}
    failure: str | None = None
    copy_cycles: Count = 0
    wafers: Count = 1
    ipus: Count | None = None
    profile: _Profile | None = None

    def __post_init__(self) -> None:
        if self.copy_cycles > self.cycles:
            raise ValueError("its copy_cycles exceed its cycles")
        if missing := {f"{name}_cycles" for name in self.activities} - set(self.counters):
            raise ValueError(f"its counters lack {min(missing)}")
        if not (is_count(clock := self.constants.get("clock_mhz")) and clock):
            raise ValueError("its constants lack the clock's rate")
        if self.profile and any(set(ACTIVITIES) - set(state) for state in self.profile.states.values()):
            raise ValueError("a state of its profile lacks an activity")

    @property
    def clock_mhz(self) -> float:
        return self.constants["clock_mhz"]

    @property
    def activities(self) -> dict[str, str]:
        """Their names, by key."""
        return {name: name for name in ipu.ACTIVITIES} if "exchanged_bytes" in self.counters else ACTIVITIES

    @property
    def states(self) -> dict[str, dict[str, int]] | None:
        """None without a profile. An IPU has its steps here."""
        if self.profile is None:
            return None
        steps: dict[str, dict[str, int]] = {}
        for step in self.profile.steps:
            steps.setdefault(step.name, {})[step.activity] = step.cycles * self.pes
        return steps or self.profile.states


def read_result(path: str) -> SavedResult:
    return as_result(read_json(path, MAX_MIB, _FIX), path)


def as_result(document: Any, path: str) -> SavedResult:
    rule = f"{path} is not a result of wsesim"
    check_version(path, "schema", convert(document, _Version, rule, _FIX).schema, SCHEMA)
    return convert(document, SavedResult, rule, _FIX)
