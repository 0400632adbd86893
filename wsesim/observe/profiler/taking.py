"""Taking the profile of a run, and adding a critical path to it."""

import math
from dataclasses import replace

import numpy as np

from wsesim.engine.model.state import EXACT_BITS, FRAMES, NEVER, Activity
from wsesim.engine.profile_arrays import ProfileArrays
from wsesim.engine.wafer import Wafer
from wsesim.engine.work import operations_of
from wsesim.errors import ProgramWarning, Source, public_text
from wsesim.image.functions import Function
from wsesim.image.isa import NONE, Op, Type
from wsesim.observe.findings import Latency, Work
from wsesim.observe.path.advice import Adviser
from wsesim.observe.path.assembly import assemble
from wsesim.observe.path.walk import Walk
from wsesim.observe.profile import Profile
from wsesim.observe.profiler.assumptions import assumed_cycles
from wsesim.observe.profiler.clashes import find_clashes

_EVENT_FIELDS = ("x", "y", "start", "end", "thread", "line", "state")


def take_profile(
    wafer: Wafer,
    recording: ProfileArrays,
    cycles: int,
    copy_cycles: int,
    is_final: bool,
    warnings: list[ProgramWarning],
) -> Profile:
    """The arrays are large, so they are copied only if the run can go on."""
    activities = [activity.name.lower() for activity in Activity]
    kinds, arrays = [*activities, "bank_clash"], recording.arrays
    cycles -= copy_cycles
    frame_bits = (max(cycles - 1, 0) // FRAMES).bit_length()
    _widen(arrays["frames"], arrays["observed"]["shift"], frame_bits)
    frames = arrays["frames"][..., : math.ceil(cycles / (1 << frame_bits))]
    by_state, by_line, hops, frames = (
        array if is_final else array.copy()
        for array in (arrays["by_state"], arrays["by_line"], arrays["hops"], frames)
    )
    cut = int(recording.tracks["cut"].min(initial=NEVER))
    executions = arrays["executions"].sum(axis=0).cumsum()[:-1]
    worked = int(wafer.tiles["counters"]["cycles"][..., Activity.VECTOR :].sum())
    ports = np.stack([wafer.routes["inputs"], wafer.routes["outputs"]], axis=-1)
    return Profile(
        cycles=cycles,
        copy_cycles=copy_cycles,
        activities=activities,
        states=list(recording.states),
        by_state=by_state,
        lines=[(source, kinds[kind]) for source, kind in recording.columns],
        by_line=by_line,
        hops=hops,
        frame_cycles=1 << frame_bits,
        busy=frames[:, :, 0],
        waiting=frames[:, :, 1],
        events=_events(recording),
        traced_until=None if cut == NEVER else cut,
        work=_work(wafer, executions, arrays["elements"].sum(axis=0)),
        work_by_state=arrays["state_work"].sum(axis=0),
        latencies=[_latency(*each) for each in enumerate(arrays["latencies"].T) if each[1]["counts"].any()],
        clashes=find_clashes(wafer, recording),
        assumed=assumed_cycles(wafer.image, wafer.machine, executions, {}, "the work of all PEs", worked),
        transitions=[
            (recording.states[a], recording.states[b]) for a, b in np.argwhere(arrays["transitions"])
        ],
        final_routes=ports,
        warnings=[public_text(warning) for warning in warnings],
        _traced_cycles=recording.traced_cycles,
        _is_traced=bool(recording.traced),
    )


def with_path(profile: Profile, wafer: Wafer, recording: ProfileArrays, walk: Walk) -> Profile:
    """The profile is that of a replay, which has recorded the walk's legs."""
    path = assemble(wafer.image, walk, recording, profile.cycles + profile.copy_cycles)
    executions = recording.arrays["on_path"]["executions"].sum(axis=0)
    # The copies would dwarf the rest.
    of = "the critical path without copies" if profile.copy_cycles else "the critical path"
    return replace(
        profile,
        critical_path=path,
        advice=Adviser(profile, path, walk, wafer).all(),
        assumed=assumed_cycles(wafer.image, wafer.machine, executions, walk.by_constant, of, profile.cycles),
    )


def _work(wafer: Wafer, executions: np.ndarray, elements: np.ndarray) -> list[Work]:
    ops, (functions, types) = wafer.image.code["op"], operations_of(wafer.image)
    counts = np.where(ops == Op.VECTOR, elements, executions)
    totals: dict[tuple[Source, str], np.ndarray] = {}
    for pc in np.flatnonzero(counts * (wafer.work["flops"] | wafer.work["sram_bytes"])).tolist():
        if ops[pc] in (Op.VECTOR, Op.COMPUTE):
            name = f"{Type(types[pc]).name} {list(Function)[functions[pc]].name}".lower()
        else:
            name = "scalar load" if ops[pc] <= Op.LOAD_32 else "scalar store"
        key = wafer.image.debug.sources[pc], name
        totals[key] = totals.get(key, 0) + counts[pc] * np.array([1, *wafer.work[pc].tolist()])
    return [Work(*key, *sums.tolist()) for key, sums in totals.items()]


def _latency(color: int, bands: np.ndarray) -> Latency:
    reached = bands["counts"].sum(axis=0).cumsum()
    count, longest = int(reached[-1]), int(bands["longest"].max())

    def percentile(share: float) -> int:
        place = int(np.searchsorted(reached, share * count))
        return min(_longest_at(place), longest)

    mean, held = (int(bands[name].sum()) / count for name in ("cycles", "held"))
    return Latency(color, count, mean, held, percentile(0.5), percentile(0.99), longest)


def _longest_at(place: int) -> int:
    """Of the latencies at one place of the engine's histogram, which keeps only their leading bits."""
    places_an_octave = 1 << (EXACT_BITS - 1)
    dropped_bits = max(place // places_an_octave - 1, 0)
    leading = place - dropped_bits * places_an_octave
    return ((leading + 1) << dropped_bits) - 1


def _widen(frames: np.ndarray, shifts: np.ndarray, wanted: int) -> None:
    """Each tile has frames as long as its own activity needs. Give all the same."""
    for shift in range(int(shifts.min()), wanted):
        behind = shifts == shift
        pairs = frames[behind]
        pairs = pairs[..., ::2] + pairs[..., 1::2]
        frames[behind], shifts[behind] = np.concatenate([pairs, np.zeros_like(pairs)], axis=-1), shift + 1


def _events(recording: ProfileArrays) -> np.ndarray:
    """A thread's event has the line that started it, and no state. The core's has the thread -1."""
    is_used = np.arange(recording.events.shape[-1]) < recording.tracks["events"][..., np.newaxis]
    raw, places = recording.events[is_used], np.array(recording.traced, np.int64).reshape(-1, 2)
    events = np.zeros(len(raw), [(name, np.int64) for name in _EVENT_FIELDS])
    events["x"], events["y"] = places[np.nonzero(is_used)[0]].T
    for name in ("start", "end", "thread", "state"):
        events[name] = raw[name]
    activity = np.where(raw["thread"] == NONE, raw["activity"], Activity.SCALAR)
    events["line"] = recording.column_of[raw["pc"], activity]
    return events
