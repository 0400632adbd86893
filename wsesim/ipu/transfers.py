"""From two views to the runs of bytes that go from one tile to another."""

from __future__ import annotations

import numpy as np

from wsesim.ipu.engine.state import Transfer
from wsesim.ipu.tensors import Tensor, View, offsets, ramps

# `source` and `destination` are addresses on the host.
TRANSFER = Transfer.dtype


def runs_of(view: View) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The starts, lengths and tiles of a view's pieces, cut wherever its tensor goes on to another tile."""
    tensor, (starts, ends) = view.tensor, view._spans()
    first = tensor._interval(starts)
    pieces, places = ramps(tensor._interval(ends - 1) - first + 1)
    intervals = first[pieces] + places
    starts = np.maximum(starts[pieces], tensor._bounds[intervals])
    return starts, np.minimum(ends[pieces], tensor._bounds[intervals + 1]) - starts, tensor._tiles[intervals]


def transfers_between(source: View, destination: View) -> np.ndarray:
    """The views have one type and size."""
    source_runs, destination_runs = runs_of(source), runs_of(destination)
    # A transfer begins wherever a run of either view does.
    cuts = np.union1d(offsets(source_runs[1]), offsets(destination_runs[1]))
    transfers = np.zeros(len(cuts), TRANSFER)
    transfers["bytes"] = np.diff(cuts, append=source.size) * source.tensor.type.bytes
    transfers["source"], transfers["sender"] = _locate(cuts, source.tensor, *source_runs)
    transfers["destination"], transfers["receiver"] = _locate(cuts, destination.tensor, *destination_runs)
    return _joined(transfers)


def _locate(
    cuts: np.ndarray, tensor: Tensor, starts: np.ndarray, lengths: np.ndarray, tiles: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The addresses and the tiles of the elements that lie so far into these runs."""
    firsts = offsets(lengths)
    runs = np.searchsorted(firsts, cuts, "right") - 1
    return tensor._address + (starts[runs] + cuts - firsts[runs]) * tensor.type.bytes, tiles[runs]


def _joined(transfers: np.ndarray) -> np.ndarray:
    """One message does for those that follow one another at both ends."""
    before, after = transfers[:-1], transfers[1:]
    goes_on = (before["sender"] == after["sender"]) & (before["receiver"] == after["receiver"])
    for side in ("source", "destination"):
        goes_on &= before[side] + before["bytes"] == after[side]
    firsts = np.flatnonzero(np.append(True, ~goes_on)[: len(transfers)])
    joined = transfers[firsts]
    joined["bytes"] = np.add.reduceat(transfers["bytes"], firsts) if len(firsts) else 0
    return joined


def first_overlap(starts: np.ndarray, ends: np.ndarray) -> tuple[int, int] | None:
    """Two of these spans that share something, the one that starts later being second. None is empty."""
    order = np.argsort(starts, kind="stable")
    clashes = np.flatnonzero(starts[order[1:]] < ends[order[:-1]])
    return (int(order[clashes[0]]), int(order[clashes[0] + 1])) if clashes.size else None


def overlapped(
    starts: np.ndarray, ends: np.ndarray, other_starts: np.ndarray, other_ends: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each span, the range of the others that it meets. Those are sorted, and apart."""
    return np.searchsorted(other_ends, starts, "right"), np.searchsorted(other_starts, ends, "left")
