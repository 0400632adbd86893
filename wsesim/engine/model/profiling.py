"""Recording where a tile's cycles go, when that is asked for. Nothing in the simulation reads it back."""

from __future__ import annotations

from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.model.notices import state_of
from wsesim.engine.model.state import CHARGES, FRAMES, NEVER, Activity, Chip, Tile
from wsesim.image.isa import LINKS, NONE

_ACTIVITIES = len(Activity)


@compiled
def charge(chip: Chip, tile: Tile, pc: int, activity: int, start: int, cycles: int) -> None:
    """The core spends these cycles on the instruction at `pc`, or waits for its operation; 0 for neither."""
    if cycles == 0:
        return
    charge_line(chip, tile, pc, activity, cycles)
    charge_time(chip, tile, activity, start, cycles)
    if is_traced(chip, tile):
        _trace(chip, tile, NONE, pc, activity, _state_row(chip, tile, activity), start, start + cycles)


@compiled
def charge_time(chip: Chip, tile: Tile, activity: int, start: int, cycles: int) -> None:
    """To the current state, and to the frames."""
    if cycles == 0:
        return
    recording, state = chip.recording, _state_row(chip, tile, activity)
    recording.by_state[(tile.index * recording.states + state) * _ACTIVITIES + activity] += cycles
    if activity != Activity.IDLE:
        _add_to_frames(chip, tile, activity < Activity.VECTOR, start, start + cycles)


@inline
def is_traced(chip: Chip, tile: Tile) -> bool:
    return chip.recording.is_on and chip.recording.observed[tile.index].track != NONE


@inline
def charge_line(chip: Chip, tile: Tile, pc: int, kind: int, cycles: int) -> None:
    recording = chip.recording
    recording.by_line[tile.index * recording.columns + recording.column_of[pc * CHARGES + kind]] += cycles


@inline
def count_hops(chip: Chip, tile: Tile, color: int, port: int, hops: int) -> None:
    tile.links[port].words += hops
    if chip.recording.is_on:
        chip.recording.hops[(tile.index * tile.routes.length + color) * LINKS + port] += hops


@inline
def record_start(chip: Chip, tile: Tile, thread: int, cycle: int) -> None:
    if chip.recording.is_on:
        chip.recording.observed[tile.index].started[thread] = cycle


@inline
def record_end(chip: Chip, tile: Tile, thread: int, cycle: int) -> None:
    if is_traced(chip, tile):
        start = chip.recording.observed[tile.index].started[thread]
        _trace(chip, tile, thread, tile.threads[thread].pc, NONE, NONE, start, cycle)


@inline
def _state_row(chip: Chip, tile: Tile, activity: int) -> int:
    """A kernel with no state machine has its tasks for states. Row 0 is for neither."""
    if tile.kernel == NONE:
        return 0
    recording = chip.recording
    if chip.task_tables[tile.kernel].state_address != NONE:
        number = state_of(chip, tile)
    else:
        number = NONE if activity == Activity.IDLE else int(tile.last_task)
    first = recording.first_number[tile.kernel]
    is_known = 0 <= number < recording.first_number[tile.kernel + 1] - first
    return recording.row_of[first + number] if is_known else 0


@inline
def _add_to_frames(chip: Chip, tile: Tile, waits: bool, start: int, end: int) -> None:
    """Add cycles to the tile's frames, which double in length whenever the run outgrows them."""
    frames, observed = chip.recording.frames, chip.recording.observed[tile.index]
    first = 2 * FRAMES * tile.index
    while end > FRAMES << observed.shift:
        observed.shift += 1
        for series in (first, first + FRAMES):
            for frame in range(FRAMES):
                early = series + 2 * frame
                frames[series + frame] = frames[early] + frames[early + 1] if 2 * frame < FRAMES else 0
    while start < end:
        frame = start >> observed.shift
        until = min((frame + 1) << observed.shift, end)
        frames[first + waits * FRAMES + frame] += until - start
        start = until


@compiled
def _trace(
    chip: Chip, tile: Tile, thread: int, pc: int, activity: int, state: int, start: int, end: int
) -> None:
    """A traced tile has two tracks of events: its core's, and its threads'."""
    recording = chip.recording
    start, end = max(start, recording.trace_from), min(end, recording.trace_until)
    number = recording.observed[tile.index].track + (thread != NONE)
    track, first = recording.tracks[number], number * recording.track_events
    if start >= end or track.cut != NEVER:
        return
    if track.events and thread == NONE:
        last = recording.events[first + track.events - 1]
        column, last_column = pc * CHARGES + activity, last.pc * CHARGES + last.activity
        if recording.column_of[column] == recording.column_of[last_column] and last.state == state:
            last.end = end
            return
    if track.events == recording.track_events:
        track.cut = start
        return
    event = recording.events[first + track.events]
    event.start, event.end, event.pc = start, end, pc
    event.state, event.activity, event.thread = state, activity, thread
    track.events += 1
