"""What a visit leaves behind: the tile's threads in the planes, and its next visit on the agenda."""

from __future__ import annotations

from wsesim.engine.fast.agenda import book, book_start
from wsesim.engine.fast.lookup import plain_at, plain_number, threads_at, tile_at, wake_thread
from wsesim.engine.fast.overlaps import cover, overwrites
from wsesim.engine.fast.payloads import start_mover
from wsesim.engine.fast.polling import catch_up, poll, reads_plain, writes_plain
from wsesim.engine.fast.rivals import note_move
from wsesim.engine.fast.state import PRIORITY_BITS, QUEUE, START_WHEEL, Core, Fabric, Patch
from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.jit.planes import has, only, with_lane
from wsesim.engine.jit.primitives import bits
from wsesim.engine.model.state import NEVER, Chip, Tile
from wsesim.engine.model.streams import stream_due, stream_of
from wsesim.engine.model.tasks import eligible_tasks, has_data_task
from wsesim.engine.model.threads import is_held, is_shared
from wsesim.image.isa import NONE, QUEUE_TASKS, Completion


@inline
def note_issue(core: Core, tile: Tile, index: int) -> None:
    """The core has issued a thread, perhaps ahead of time."""
    thread = tile.threads[index]
    core.may_unblock |= thread.completion == Completion.UNBLOCK or thread.is_irregular
    if thread.remaining:
        core.issued |= 1 << index
        cover(core, tile, thread)


@inline
def forget_threads(core: Core) -> None:
    core.streamed_from, core.streamed_until, core.may_unblock = 0, 0, False


@inline
def plan(chip: Chip, fabric: Fabric, patch: Patch, lane: int, tile: Tile, now: int) -> None:
    """Prepare for the cycle after `now`."""
    core, following = patch.cores[lane], now + 1
    visit = _plan_core(chip, fabric, patch, lane, tile, following)
    for index in bits(tile.running & ~core.bulk):
        thread = tile.threads[index]
        if not thread.remaining:
            visit = min(visit, thread.ready)
        elif core.issued >> index & 1 and thread.ready - now > START_WHEEL:
            visit = min(visit, thread.ready - START_WHEEL)
        elif core.issued >> index & 1:
            _enter(chip, fabric, patch, lane, tile, index, following)
        elif thread.ready <= following:
            poll(fabric, patch, index, only(lane))
    if tile.shared_until >= following:
        visit = min(visit, _share(fabric, patch, lane, tile, following))
    for number in bits(tile.streaming):
        visit = min(visit, stream_due(chip, tile, stream_of(chip, tile, number)))
    if not tile.running:
        forget_threads(core)
    patch.unusual = with_lane(patch.unusual, lane, _is_unusual(chip, tile, core))
    book(patch, lane, max(visit, following), now)


@inline
def _is_unusual(chip: Chip, tile: Tile, core: Core) -> bool:
    """Whether a move to or from a watched queue can matter to more than the thread that uses it."""
    watched = tile.running & ~core.bulk
    may_share = chip.shares_outputs and watched & (watched - 1) != 0
    listening = tile.listening & ~core.plain_inputs
    return (tile.irregular | tile.flushing | tile.streaming | listening) != 0 or may_share


@compiled
def _enter(
    chip: Chip, fabric: Fabric, patch: Patch, lane: int, tile: Tile, index: int, following: int
) -> None:
    """Put a thread into the planes."""
    core, thread, threads = patch.cores[lane], tile.threads[index], threads_at(fabric, patch, index)
    rival, is_bulk = threads.rival, not thread.is_irregular
    _untangle(chip, fabric, patch, lane, tile, index, following)
    core.issued ^= 1 << index
    patch.has_had_threads = True
    for half in range(2):
        rival.wants[half] = with_lane(rival.wants[half], lane, thread.needs >> half)
    for bit in range(PRIORITY_BITS):
        rival.priority[bit] = with_lane(rival.priority[bit], lane, thread.priority >> bit)
    if reads_plain(core, thread):
        color = core.input_colors[thread.input]
        threads.reads[color] |= only(lane)
        threads.inputs |= 1 << plain_number(color)
    elif thread.input != NONE:
        is_bulk = False
    if writes_plain(core, thread):
        color = core.output_colors[thread.output]
        threads.writes[color] |= only(lane)
        threads.outputs |= 1 << plain_number(color)
    elif thread.output != NONE:
        is_bulk = False
    threads.watched = with_lane(threads.watched, lane, not is_bulk)
    if is_bulk:
        core.bulk |= 1 << index
        start_mover(fabric, patch, lane, tile, index)
    if thread.ready > following:
        book_start(patch, lane, index, thread.ready - 1)
    else:
        start(chip, fabric, patch, lane, index, thread.ready, following)


@inline
def start(
    chip: Chip, fabric: Fabric, patch: Patch, lane: int, index: int, ready: int, following: int
) -> None:
    """Let a thread move from the following cycle on."""
    threads, tile = threads_at(fabric, patch, index), tile_at(chip, patch, lane)
    note_move(threads.rival, lane, ready - 1, following)  # a start counts as a move in the cycle before
    if has(threads.watched, lane):
        poll(fabric, patch, index, only(lane))
    elif not (has(patch.sharing, lane) and is_held(tile, tile.threads[index], following)):
        threads.allowed |= only(lane)
    wake_thread(patch, index)


@inline
def _untangle(
    chip: Chip, fabric: Fabric, patch: Patch, lane: int, tile: Tile, index: int, following: int
) -> None:
    """Where one thread writes what another uses, their movers must not lag."""
    others = tile.running & ~patch.cores[lane].issued
    if not others:
        patch.entangled &= ~only(lane)
        return
    is_entangled = overwrites(tile, tile.threads[index], others)
    for other in bits(others):
        is_entangled |= overwrites(tile, tile.threads[other], 1 << index)
    if is_entangled:
        catch_up(chip, fabric, patch, lane, following - 1)
        patch.entangled |= only(lane)


@compiled
def _share(fabric: Fabric, patch: Patch, lane: int, tile: Tile, cycle: int) -> int:
    """Hold threads while the main one has the datapath, or let them go. Returns when that next changes."""
    patch.sharing = with_lane(patch.sharing, lane, is_shared(tile, cycle))
    for index in bits(patch.cores[lane].bulk):
        threads, thread = threads_at(fabric, patch, index), tile.threads[index]
        if is_held(tile, thread, cycle):
            threads.allowed &= ~only(lane)
        elif thread.ready <= cycle:
            threads.allowed |= only(lane)
            wake_thread(patch, index)
    if cycle < tile.shared_from:
        return tile.shared_from - 1
    return tile.shared_until - 1 if cycle < tile.shared_until else NEVER


@inline
def unblocked_queues(tile: Tile) -> int:
    """Those whose wavelets may start tasks."""
    return tile.listening & ~(tile.blocked >> QUEUE_TASKS)


@inline
def open_plain_queues(chip: Chip, tile: Tile, core: Core) -> int:
    """Those whose next wavelet would start a data task."""
    queues = 0
    for queue in bits(unblocked_queues(tile) & core.plain_inputs & ~tile.inputs_in_use):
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
        color = plain_at(fabric, patch, core.input_colors[queue])
        if has(color.counters[QUEUE].is_zero, lane):
            color.awaited |= only(lane)
        else:
            return free
    return free if eligible else later
