"""Copying the routers and cores of some rows from one wafer to another that has those rows too."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from wsesim.engine.model.buffers import MISSING
from wsesim.engine.model.state import Tile
from wsesim.engine.rings import Kind
from wsesim.engine.wafer import Wafer
from wsesim.image.isa import NORTH, SOUTH
from wsesim.image.records import Own

_PLACED = {name for name in Tile.field_types if Tile.dtype[name] == Own.dtype} | {"index"}


@dataclass
class Rows:
    rows: range  # of the whole mesh
    arrays: dict[str, np.ndarray]  # indexed [y, x]
    slots: dict[Kind, np.ndarray]  # of the rings that these rows write, or whose queues they have
    starts: dict[Kind, np.ndarray]  # in the wafer that they come from: of all such rings, these and the next


def take_rows(wafer: Wafer, rows: range) -> Rows:
    here = _within(wafer, rows)
    return Rows(
        rows,
        {name: array[here].copy() for name, array in _arrays(wafer).items()},
        {kind: wafer.slots[at[here.start] : at[here.stop]] for kind, at in wafer.ring_starts.items()},
        {kind: at[[0, here.start, here.stop]] for kind, at in wafer.ring_starts.items()},
    )


def put_rows(wafer: Wafer, given: Rows) -> None:
    here, tiles = _within(wafer, given.rows), given.arrays["tiles"]
    _renumber(wafer, given, from_the_end=False)
    for name in _PLACED:
        tiles[name] = wafer.tiles[name][here]
    for name, array in _arrays(wafer).items():
        array[here] = given.arrays[name]
    _put_slots(wafer, given, list(wafer.ring_starts))


def put_ghosts(wafer: Wafer, given: Rows) -> None:
    """Of a row beyond a border, only its ends of the links across."""
    here = _within(wafer, given.rows)
    port = SOUTH if here.start < wafer.cut.own.start else NORTH
    _renumber(wafer, given, from_the_end=port == SOUTH)  # a ghost has no rings that lead off the wafer
    for end in ("reader", "writer"):
        wafer.routes[end][here, ..., port] = given.arrays["routes"][end][..., port]
    _put_slots(wafer, given, [kind for kind in wafer.ring_starts if kind.port == port])


def _within(wafer: Wafer, rows: range) -> slice:
    return slice(rows.start - wafer.cut.top, rows.stop - wafer.cut.top)


def _arrays(wafer: Wafer) -> dict[str, np.ndarray]:
    arrays = {name: getattr(wafer, name) for name in ("tiles", "registers", "routes", "threads", "walks")}
    arrays["streams"] = np.moveaxis(wafer.streams, 0, -1)
    return arrays | ({"filters": wafer.filters} if wafer.filters.size else {})


def _renumber(wafer: Wafer, given: Rows, from_the_end: bool) -> None:
    """Rings of a kind lie row by row in both wafers, so all their slots move by the same distance."""
    here, firsts, distances = _within(wafer, given.rows), [MISSING], [0]
    for kind, (first, start, end) in given.starts.items():
        row, there = (here.stop, end) if from_the_end else (here.start, start)
        firsts.append(first)
        distances.append(wafer.ring_starts[kind][row] - there if kind in wafer.ring_starts else 0)
    tiles, routes = given.arrays["tiles"], given.arrays["routes"]
    for slots in (routes["reader"], routes["writer"], tiles["inputs"]["slot"], tiles["outputs"]["slot"]):
        slots += np.array(distances, slots.dtype)[np.searchsorted(firsts, slots, "right") - 1]


def _put_slots(wafer: Wafer, given: Rows, kinds: list[Kind]) -> None:
    here = _within(wafer, given.rows)
    for kind in kinds:
        if kind in given.slots:
            starts = wafer.ring_starts[kind]
            wafer.slots[starts[here.start] : starts[here.stop]] = given.slots[kind]
