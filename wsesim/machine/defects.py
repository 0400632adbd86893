"""Which cores are defective, and how far that moves the PEs. docs/machines.md gives the model in words."""

from __future__ import annotations

import numpy as np

from wsesim.machine.spec import Machine
from wsesim.machine.system import Axis

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def repairs(machine: Machine, columns: Axis, rows: Axis) -> tuple[np.ndarray, np.ndarray]:
    """By [y, x], the defective cores just north of each PE, and all those north of it on its die."""
    above = rows.on_die[0]  # rows of the first die that the layout leaves out
    places = np.arange(rows.places[0] - above, rows.places[-1] + 1)
    draws = _draws(machine["defects.seed"], columns.places, places)
    skipped = _defective_in_succession(machine["defects.percent"] / 100, draws)
    total = np.cumsum(skipped, axis=0, dtype=np.int32)
    first_of_die = above + np.arange(len(rows.places)) - rows.on_die
    return skipped[above:], total[above:] - (total - skipped)[first_of_die]


def _draws(seed: int, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """64 bits for each place, from a hash. NumPy's generators may change, and cannot skip to a place."""
    start = _mix(np.array([seed], np.uint64))
    return _mix(start + (y.astype(np.uint64)[:, np.newaxis] << 32 | x.astype(np.uint64)) * _GOLDEN)


def _mix(bits: np.ndarray) -> np.ndarray:
    """One step of SplitMix64."""
    bits = bits + _GOLDEN
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> shift
        bits *= np.uint64(factor)
    return bits ^ bits >> 31


def _defective_in_succession(rate: float, draws: np.ndarray) -> np.ndarray:
    """There are at least k with the chance rate ** k. Whole numbers round alike on every computer."""
    counts = np.zeros(draws.shape, np.int32)
    chance = chance_of_one = int(rate * 2**64)
    while (is_defective := draws < np.uint64(chance)).any():
        counts += is_defective
        chance = chance * chance_of_one >> 64
    return counts
