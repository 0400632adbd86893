"""What a visit leaves behind: the tile's threads in the planes, and its next visit on the agenda."""

from __future__ import annotations

from wsesim.engine.fast.agenda import book
from wsesim.engine.fast.counters import with_lane
from wsesim.engine.fast.overlaps import cover, overwrites
from wsesim.engine.fast.payloads import catch_up, start_mover
from wsesim.engine.fast.places import color_at, threads_at, wake
from wsesim.engine.fast.rivals import note_move
from wsesim.engine.fast.state import INBOX, PRIORITY_BITS, Core, Fabric, Patch
from wsesim.engine.fast.threads import reads_plain, writes_plain
from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.jit.planes import has, only
from wsesim.engine.jit.primitives import bits
from wsesim.engine.model.state import NEVER, Chip, Tile
from wsesim.engine.model.streams import stream_due, stream_of
from wsesim.engine.model.tasks import eligible_tasks, has_data_task
from wsesim.engine.model.threads import input_due, is_held, is_shared, output_due, thread_due
from wsesim.image.isa import NONE, QUEUE_TASKS, Completion


@inline
def note_issue(core: Core, tile: Tile, index: int) -> None:
    """The core has issued a thread, perhaps ahead of time."""
    thread = tile.threads[index]
    if tile.running == 1 << index:
        core.streamed_from, core.streamed_until, core.may_unblock = 0, 0, False
    core.may_unblock |= thread.completion == Completion.UNBLOCK or thread.is_irregular
    if thread.remaining:
        core.unstarted |= 1 << index
        cover(core, tile, thread)


@inline
def plan(chip: Chip, fabric: Fabric, patch: Patch, lane: int, tile: Tile, now: int) -> None:
    """Prepare for the cycle after `now`."""
    core, following = patch.cores[lane], now + 1
    visit = _plan_core(chip, fabric, patch, lane, tile, following)
    for index in bits(tile.running & ~core.bulk):
        thread = tile.threads[index]
        if not thread.remaining:
            visit = min(visit, thread.ready)
        elif core.unstarted >> index & 1 and thread.ready > following:
            visit = min(visit, thread.ready - 1)
        else:
            if core.unstarted >> index & 1:
                _enter(chip, fabric, patch, lane, tile, index, following)
            if not core.bulk >> index & 1:
                visit = min(visit, allow_watched(chip, fabric, patch, lane, tile, index, following))
    if tile.shared_until >= following:
        visit = min(visit, _share(fabric, patch, lane, tile, following))
    for number in bits(tile.streaming):
        visit = min(visit, stream_due(chip, tile, stream_of(chip, tile, number)))
    book(patch, lane, max(visit, following), now)


@compiled
def _enter(chip: Chip, fabric: Fabric, patch: Patch, lane: int, tile: Tile, index: int, start: int) -> None:
    """Put a thread into the planes, which may move it from the cycle `start` on."""
    core, thread, threads = patch.cores[lane], tile.threads[index], threads_at(fabric, patch, index)
    rival, is_bulk = threads.rival, not thread.is_irregular
    _untangle(chip, fabric, patch, lane, tile, index, start)
    core.unstarted ^= 1 << index
    note_move(rival, lane, thread.ready - 1, start)  # a start counts as a move in the cycle before
    for half in range(2):
        rival.wants[half] = with_lane(rival.wants[half], lane, thread.needs >> half)
    for bit in range(PRIORITY_BITS):
        rival.priority[bit] = with_lane(rival.priority[bit], lane, thread.priority >> bit)
    if reads_plain(core, thread):
        color = tile.inputs[thread.input].color
        threads.reads[color] |= only(lane)
        threads.inputs |= 1 << 2 * color
    elif thread.input != NONE:
        is_bulk = False
    if writes_plain(core, thread):
        color = tile.outputs[thread.output].color
        threads.writes[color] |= only(lane)
        threads.outputs |= 1 << 2 * color
    elif thread.output != NONE:
        is_bulk = False
    if thread.is_irregular:
        patch.unusual |= only(lane)
    threads.watched = with_lane(threads.watched, lane, not is_bulk)
    if is_bulk:
        core.bulk |= 1 << index
        threads.allowed |= only(lane)
        start_mover(chip, fabric, threads, lane, tile, thread)
    patch.thread_colors[index] = threads.inputs | threads.outputs
    _wake_thread(patch, index)


@inline
def _wake_thread(patch: Patch, index: int) -> None:
    patch.threads.present |= 1 << index
    wake(patch.threads, 1 << index)


@inline
def _untangle(
    chip: Chip, fabric: Fabric, patch: Patch, lane: int, tile: Tile, index: int, start: int
) -> None:
    """Where one thread writes what another uses, their movers must not lag."""
    others = tile.running & ~patch.cores[lane].unstarted
    if not others:
        patch.entangled &= ~only(lane)
        return
    is_entangled = overwrites(tile, tile.threads[index], others)
    for other in bits(others):
        is_entangled |= overwrites(tile, tile.threads[other], 1 << index)
    if is_entangled:
        catch_up(chip, fabric, patch, lane, start - 1)
        patch.entangled |= only(lane)


@inline
def allow_watched(
    chip: Chip, fabric: Fabric, patch: Patch, lane: int, tile: Tile, index: int, cycle: int
) -> int:
    """Tell the planes whether a thread's watched queues let it move in a cycle. Returns when to ask again."""
    core, thread, threads = patch.cores[lane], tile.threads[index], threads_at(fabric, patch, index)
    if reads_plain(core, thread):
        due = output_due(chip, tile, thread.output)
    elif writes_plain(core, thread):
        due = input_due(chip, tile, thread.input)
    else:
        due = thread_due(chip, tile, thread)
    is_allowed = due <= cycle and not is_held(tile, thread, cycle)
    threads.allowed = with_lane(threads.allowed, lane, is_allowed)
    if is_allowed:
        _wake_thread(patch, index)
    return due - 1 if cycle < due < NEVER else NEVER


@compiled
def _share(fabric: Fabric, patch: Patch, lane: int, tile: Tile, cycle: int) -> int:
    """Hold threads while the main one has the datapath, or let them go. Returns when that next changes."""
    patch.sharing = with_lane(patch.sharing, lane, is_shared(tile, cycle))
    for index in bits(patch.cores[lane].bulk):
        threads, is_allowed = threads_at(fabric, patch, index), not is_held(tile, tile.threads[index], cycle)
        threads.allowed = with_lane(threads.allowed, lane, is_allowed)
        if is_allowed:
            _wake_thread(patch, index)
    if cycle < tile.shared_from:
        return tile.shared_from - 1
    return tile.shared_until - 1 if cycle < tile.shared_until else NEVER


@inline
def open_plain_queues(chip: Chip, tile: Tile, core: Core) -> int:
    """Those whose next wavelet would start a data task."""
    queues = 0
    for queue in bits(
        tile.listening & core.plain_inputs & ~tile.inputs_in_use & ~(tile.blocked >> QUEUE_TASKS)
    ):
        queues |= has_data_task(chip, tile, queue) << queue
    return queues


@inline
def _plan_core(chip: Chip, fabric: Fabric, patch: Patch, lane: int, tile: Tile, following: int) -> int:
    if tile.pc != NONE:
        return tile.ready
    core = patch.cores[lane]
    free = max(tile.ready, core.clock, following)
    eligible, later = eligible_tasks(chip, tile, tile.listening & ~core.plain_inputs, free)
    for queue in bits(0 if eligible else open_plain_queues(chip, tile, core)):
        color = color_at(fabric, patch, 2 * tile.inputs[queue].color)
        if has(color.counters[INBOX].is_zero, lane):
            color.awaited |= only(lane)
        else:
            return free
    return free if eligible else later
