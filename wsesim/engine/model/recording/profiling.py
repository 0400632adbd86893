"""For a profile or a trace: where a tile's cycles go."""

from __future__ import annotations

from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.model.parts import color_place, state_of
from wsesim.engine.model.recording.legs import charge_legs, next_leg_start
from wsesim.engine.model.state import BANK_CLASH, CHARGES, FRAMES, NEVER, Activity, Chip, Cursor, Thread, Tile
from wsesim.engine.model.walks import index_of
from wsesim.image.isa import LINKS, NONE, Op

_ACTIVITIES = len(Activity)


@inline
def charge(chip: Chip, tile: Tile, pc: int, activity: int, start: int, cycles: int) -> None:
    """The core spends these cycles on the instruction at `pc`, or waits for its operation; 0 for neither."""
    if cycles:
        _charge(chip, tile, pc, activity, start, cycles)


@compiled
def _charge(chip: Chip, tile: Tile, pc: int, activity: int, start: int, cycles: int) -> None:
    charge_line(chip, tile, pc, activity, cycles)
    charge_time(chip, tile, activity, start, cycles)
    if chip.recording.observed[tile.index].legs:
        charge_legs(chip, tile, pc, activity, start, start + cycles)
    if is_traced(chip, tile):
        _trace(chip, tile, NONE, pc, activity, _state_row(chip, tile, activity), start, start + cycles)


@compiled
def charge_time(chip: Chip, tile: Tile, activity: int, start: int, cycles: int) -> None:
    """To the current state, and to the frames."""
    if cycles == 0:
        return
    recording, state = chip.recording, _state_row(chip, tile, activity)
    recording.by_state[(state * _ACTIVITIES + activity) * recording.pitch + tile.index] += cycles
    observed = recording.observed[tile.index]
    if state != observed.state:
        recording.transitions[observed.state * recording.states + state], observed.state = True, state
    if activity != Activity.IDLE:
        start -= recording.skipped
        _add_to_frames(chip, tile, activity < Activity.VECTOR, start, start + cycles)


@compiled
def count_execution(chip: Chip, tile: Tile, pc: int, now: int) -> None:
    recording = chip.recording
    band = recording.observed[tile.index].band
    row = band * (chip.code.length + 1)
    recording.executions[row + pc] += 1
    recording.executions[row + pc + 1] -= 1
    if next_leg_start(chip, tile, now) <= now:
        recording.on_path[band * chip.code.length + pc].executions += 1


@compiled
def charge_work(chip: Chip, tile: Tile, pc: int, elements: int, thread: int, flops: int, moved: int) -> None:
    """A thread's work counts for the state that started it."""
    recording = chip.recording
    observed = recording.observed[tile.index]
    state = _state_row(chip, tile, Activity.SCALAR) if thread == NONE else observed.started_in[thread]
    pair = 2 * (observed.band * recording.states + state)
    recording.state_work[pair] += flops
    recording.state_work[pair + 1] += moved
    if chip.code[pc].op == Op.VECTOR:
        recording.elements[observed.band * chip.code.length + pc] += elements


@compiled
def charge_clashes(chip: Chip, tile: Tile, thread: Thread, pc: int, cycles: int) -> None:
    """Before the operation is carried out. Of equal clashes, all engines must keep the same."""
    recording = chip.recording
    observed = recording.observed[tile.index]
    charge_line(chip, tile, pc, BANK_CLASH, cycles)
    observed.clashes = cycles if observed.legs else 0
    column = recording.column_of[pc * CHARGES + BANK_CLASH]
    worst = recording.clashing[observed.band * recording.columns + column]
    if cycles > worst.cycles or (cycles == worst.cycles and tile.index < worst.tile):
        worst.cycles, worst.tile, worst.pc, kept = cycles, tile.index, pc, worst.operation
        kept.function, kept.type, kept.remaining = thread.function, thread.type, thread.remaining
        _keep(tile, kept.destination, thread.destination)
        _keep(tile, kept.a, thread.a)
        _keep(tile, kept.b, thread.b)


@inline
def _keep(tile: Tile, kept: Cursor, cursor: Cursor) -> None:
    """Of a walk, only its start."""
    kept.place, kept.stride, kept.at = cursor.place, cursor.stride, index_of(tile, cursor, 0)


@inline
def is_traced(chip: Chip, tile: Tile) -> bool:
    return chip.recording.is_on and chip.recording.observed[tile.index].track != NONE


@inline
def charge_line(chip: Chip, tile: Tile, pc: int, kind: int, cycles: int) -> None:
    recording = chip.recording
    recording.by_line[recording.column_of[pc * CHARGES + kind] * recording.pitch + tile.index] += cycles


@inline
def count_hops(chip: Chip, tile: Tile, color: int, port: int, hops: int) -> None:
    tile.links[port].words += hops
    if chip.recording.is_on:
        chip.recording.hops[color_place(tile, color) * LINKS + port] += hops


@inline
def record_start(chip: Chip, tile: Tile, thread: int, cycle: int) -> None:
    if chip.recording.is_on:
        observed = chip.recording.observed[tile.index]
        if observed.track != NONE:
            observed.started[thread] = cycle
        observed.started_in[thread] = _state_row(chip, tile, Activity.SCALAR)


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
        number = NONE if activity == Activity.IDLE else tile.last_task
    first = recording.first_number[tile.kernel]
    is_known = 0 <= number < recording.first_number[tile.kernel + 1] - first
    return recording.row_of[first + number] if is_known else 0


@inline
def _add_to_frames(chip: Chip, tile: Tile, waits: bool, start: int, end: int) -> None:
    """Add cycles to the tile's frames, which double in length whenever the run outgrows them."""
    frames, observed, pitch = chip.recording.frames, chip.recording.observed[tile.index], chip.recording.pitch
    while end > FRAMES << observed.shift:
        observed.shift += 1
        for first in (tile.index, FRAMES * pitch + tile.index):
            for frame in range(FRAMES):
                early = first + 2 * frame * pitch
                joined = frames[early] + frames[early + pitch] if 2 * frame < FRAMES else 0
                frames[first + frame * pitch] = joined
    while start < end:
        frame = start >> observed.shift
        until = min((frame + 1) << observed.shift, end)
        frames[(waits * FRAMES + frame) * pitch + tile.index] += until - start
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
