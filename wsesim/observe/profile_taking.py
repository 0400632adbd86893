"""From the arrays that the engine fills to a `Profile`."""

import math

import numpy as np

from wsesim.engine.model.state import FRAMES, NEVER, Activity
from wsesim.engine.profile_arrays import ProfileArrays
from wsesim.image.isa import NONE
from wsesim.observe.profile import Profile

_EVENT_FIELDS = ("x", "y", "start", "end", "thread", "line", "state")


def take_profile(recording: ProfileArrays, cycles: int, copy_cycles: int, is_final: bool) -> Profile:
    """The arrays are large, so they are copied only if the run can go on."""
    activities = [activity.name.lower() for activity in Activity]
    kinds, arrays = [*activities, "bank_clash"], recording.arrays
    shift = (max(cycles - 1, 0) // FRAMES).bit_length()
    _widen(arrays["frames"], arrays["observed"]["shift"], shift)
    frames = arrays["frames"][..., : math.ceil(cycles / (1 << shift))]
    by_state, by_line, hops, frames = (
        array if is_final else array.copy()
        for array in (arrays["by_state"], arrays["by_line"], arrays["hops"], frames)
    )
    cut = int(recording.tracks["cut"].min(initial=NEVER))
    return Profile(
        cycles=cycles - copy_cycles,
        copy_cycles=copy_cycles,
        activities=activities,
        states=list(recording.states),
        by_state=by_state,
        lines=[(source, kinds[kind]) for source, kind in recording.columns],
        by_line=by_line,
        hops=hops,
        frame_cycles=1 << shift,
        busy=frames[:, :, 0],
        waiting=frames[:, :, 1],
        events=_events(recording),
        traced_until=None if cut == NEVER else cut,
        _is_traced=bool(recording.traced),
    )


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
