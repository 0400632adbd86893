"""A wafer at rest with work left to do: the one cause that holds up most PEs, and the rest in groups."""

from __future__ import annotations

import numpy as np

from wsesim.errors import Deadlock, Source, counted
from wsesim.image.isa import MAIN_THREAD, NONE, PORT_NAMES, QUEUE_TASKS, Op
from wsesim.observe.diagnosis.strays import Stray, strays
from wsesim.observe.diagnosis.wafer_view import MAX_GROUPS, Remark, WaferView, abridged, ends, quote
from wsesim.observe.diagnosis.waits import End, Waits

_MAX_STRAYS = 2
_LISTEN_FIX = "give that route rx={SIDE}, or advance its switch with a control wavelet"
_RAW_STREAM_FIX = "stream as many elements as the PE moves, and call {terms.release_host} before it waits"

_ENDS = {
    End.SENDER: (
        "{peer} never sent what this waits for on color {color}",
        "make it send as many elements as are received here, and see that it gets that far",
    ),
    End.RECEIVER: (
        "{peer} never read what was sent to it on color {color}",
        "make it receive as many elements as are sent, and see that it gets that far",
    ),
    End.CONTROL: (
        "a control wavelet on color {color} is ahead of the data, and no task takes it",
        "receive with {terms.start}, so that the core is free for a {terms.control_task}, "
        "or send the data first",
    ),
    End.TEARDOWN: (
        "color {color} is in teardown at {peer}",
        "call {terms.release_color}({color}) there, once its route is set",
    ),
    End.UNROUTED: (
        "the route of color {color} breaks off at {peer}",
        "route the color there, with {terms.route} or {terms.set_route}",
    ),
    End.DEAF: (
        "wavelets of color {color} wait at {peer}, whose router does not listen to the {side}",
        _LISTEN_FIX,
    ),
    End.MISTURNED: (
        "color {color} is routed to {peer} from the {side}, but that router listens to another side",
        _LISTEN_FIX,
    ),
    End.ASTRAY: (
        "the router of {peer} does not give color {color} to the {side}",
        "add {SIDE} to that route's tx, or advance its switch with a control wavelet",
    ),
    End.CIRCLE: (
        "color {color} goes round in a circle, which reaches {peer}",
        "let the route start and end at a ramp",
    ),
    End.HOST: (
        "this waits for the host, which streams no more on color {color}",
        "stream as many elements as the PE moves; before a launch that needs them, use nonblock=True",
    ),
    End.FIFO: (
        "this waits for a FIFO, and nothing uses its other end",
        "push as many elements as are popped, and start the operation at the other end",
    ),
}


def deadlock(view: WaferView) -> Deadlock:
    tiles, waits = view.tiles, Waits(view)
    stuck = tiles["holds_host"] | (tiles["running"] != 0)
    # A microthread may be waiting for a later launch, so it is the cause only if nothing else is.
    needed = tiles["holds_host"] | (tiles["running"] >> MAIN_THREAD != 0)
    needed = needed if needed.any() else stuck
    culprits = waits.culprits()
    culprit = int(np.bincount(culprits[needed]).argmax())
    roots = waits.root[needed & (culprits == culprit)]
    waiters = roots[waits.is_waiting[roots]]
    spots, left = view.spots(), list(strays(view))
    if not waiters.size:
        ended = view.groups(stuck & ~waits.is_waiting, spots)
        shown = next(pes for pes in ended if culprit in pes)
        error, causes = _never_released(view, shown), shown
    elif cycle := waits.cycle(root := int(np.bincount(waiters).argmax())):
        error, shown, causes = _cycle(view, waits.wait[cycle]), np.array(cycle), np.array([culprit])
    else:
        error = _chain(view, waits.wait[root], left)
        shown = np.array([root, culprit])
        causes = np.array([culprit])
        if waits.wait[root]["end"] == End.DEAF:  # the rule has told of those
            left = [stray for stray in left if stray.unheard_port != waits.wait[root]["port"]]

    view.blame_merges(error, shown)
    others = stuck.copy()
    others[shown] = False
    if others.any():
        behind = int((stuck & np.isin(culprits, causes)).sum())
        share = "all" if behind == stuck.sum() else f"{behind:,}"
        error.details.append(
            f"{counted(stuck.sum(), 'PE')} did not finish, {share} held up here. The others:"
        )
        groups, rest = abridged(view.groups(others, spots))
        error.details += [line for pes in groups for line in view.describe(pes)] + rest
    error.details += [stray.describe(view) for stray in left[:_MAX_STRAYS]]
    return error


def stalled_stream(view: WaferView, number: int) -> Deadlock:
    color, is_inbound = view.image.streams[number]
    pes = np.flatnonzero(view.tiles["streaming"] >> number & 1)
    pe, stream = int(pes[0]), view.wafer.streams[number].reshape(-1)[pes[0]]
    done, verb = int(stream["done"]), "taken" if is_inbound else "sent"
    rule = f"the host's stream on color {color} never ends: this PE has {verb} {done:,} of its "
    rule += counted(stream["words"]["length"], "element")
    fix = "let the PE move as many; if it first needs another stream or a launch, use nonblock=True here"
    if view.image.is_raw:
        fix = "let the PE move as many, and launch what it needs for that before the stream"
    details = view.describe(pes) + _transfers(view, pe, not is_inbound, color)
    error = view.diagnose(Deadlock, pe, [], f"deadlock: {rule}", fix, details)
    view.blame_merges(error, pes[:1])
    return error


def _never_released(view: WaferView, pes: np.ndarray) -> Deadlock:
    pe = int(pes[0])
    remarks = list(view.remarks(pe, with_last_line=False))
    number, details = view.tiles["kernel"][pe], view.describe(pes, _brief(remarks))
    name = view.image.kernels[number].name
    if releases := view.code_index.find(number, view.image.code["op"] == Op.RELEASE_HOST):
        details += [f"{name} releases the host at", *quote(releases)]
        fix = "see that every path leads there: each task on the way must be activated, and not blocked"
    else:
        fix = f"call {view.terms.release_host} when the work is done; {name} has no such call"
    rule = "the launch never ends: this PE has no task left to run, and has not released the host"
    return view.diagnose(Deadlock, pe, view.last_line(pe), rule, fix, details)


def _cycle(view: WaferView, waits: np.ndarray) -> Deadlock:
    details, above = [], ends(_lines(view, waits[0]))
    for wait in waits[:MAX_GROUPS]:
        text, lines = _remark(view, wait)
        details += view.describe(wait["pe"], [(text, lines if lines != above else [])])
        above = lines or above
    if len(waits) > MAX_GROUPS:
        details.append(f"and so on through {counted(len(waits) - MAX_GROUPS, 'more PE')}, back to the first")
    if waits["sends"].all():
        fix = "these sends are longer than the buffers: let one PE receive first, or send with"
    elif not waits["sends"].any():
        fix = "let one PE send before it receives, or receive with"
    else:
        fix = "send and receive the colors in the same order on both sides, or overlap them with"
    fix += f" {view.terms.start}"
    rule = f"deadlock: {len(waits):,} PEs wait for one another in a cycle"
    return view.diagnose(Deadlock, waits["pe"][0], _lines(view, waits[0]), rule, fix, details)


def _chain(view: WaferView, wait: np.void, left: list[Stray]) -> Deadlock:
    pe, peer, end, side = wait["pe"], wait["peer"], End(wait["end"]), PORT_NAMES[wait["port"]]
    name = "this PE" if peer == pe else view.name(peer)
    rule, fix = (
        text.format(peer=name, color=wait["color"], side=side, SIDE=side.upper(), terms=view.terms)
        for text in _ENDS[end]
    )
    if end == End.HOST and view.image.is_raw:
        fix = _RAW_STREAM_FIX.format(terms=view.terms)
        if wait["thread"] == MAIN_THREAD and not wait["sends"]:
            rule = f"this blocking operation keeps the core from running a stream on color {wait['color']}"
            fix = f"receive with {view.terms.start} or a data task, and stream as many elements as it takes"
    remarks = list(view.remarks(pe, with_last_line=False))
    first = remarks[0] if wait["thread"] == NONE else view.thread_remark(pe, wait["thread"])
    details = view.describe(pe, _brief([first, *(remark for remark in remarks if remark != first)]))
    if end <= End.RECEIVER:
        details += view.describe(peer) if peer != pe else []
        details += _transfers(view, peer, end == End.SENDER, wait["color"])
    if end == End.SENDER and any(stray.is_unheard and stray.color == wait["color"] for stray in left):
        fix = "if the wavelets that wait are the ones wanted, advance that router's switch; or else " + fix
    if wait["thread"] == NONE:
        fix += f"; if nothing more is due, call {view.terms.release_host} here"
    return view.diagnose(Deadlock, pe, _lines(view, wait), f"deadlock: {rule}", fix, details)


def _brief(remarks: list[Remark]) -> list[Remark]:
    """Without the first one's line, which heads the report."""
    return [(remarks[0][0], []), *remarks[1:]]


def _transfers(view: WaferView, pe: int, sends: bool, color: int) -> list[str]:
    """The code that ought to have done the other half."""
    side, verb = ("output", "sends") if sends else ("input", "receives")
    if (queue := view.tied_queue(pe, side, color)) == NONE:
        return [f"  it has no {side} queue on color {color}"]
    if lines := view.uses(pe, side, queue):
        return [f"  its code {verb} on {side} queue {queue} at", *quote(lines, "    ")]
    if not sends and QUEUE_TASKS + queue in view.image.kernels[view.tiles["kernel"][pe]].task_names:
        return []  # the PE's own lines say why its data task does not run
    return [f"  no vector statement in its code uses {side} queue {queue}"]


def _lines(view: WaferView, wait: np.void) -> list[Source]:
    is_task = wait["thread"] == NONE
    return view.last_line(wait["pe"]) if is_task else view.thread_lines(wait["pe"], wait["thread"])


def _remark(view: WaferView, wait: np.void) -> Remark:
    peer = view.name(wait["peer"])
    if wait["thread"] == NONE:
        return f"a data task waits for color {wait['color']}, which {peer} must send", []
    duty = "read" if wait["end"] == End.RECEIVER else "send"
    return view.thread_remark(wait["pe"], wait["thread"], f", for {peer} to {duty}")
