"""The detours around defective cores, against a wafer that is repaired core by core."""

from fractions import Fraction
from itertools import count

import numpy as np
import pytest

from wsesim import load_machine
from wsesim.machine.defects import repairs
from wsesim.machine.links import LinkMap
from wsesim.machine.system import axes

WIDE, HIGH, DIE = 9, 11, 4  # a wafer, whose last dies are cut short
SMALL = {"mesh.width": WIDE, "mesh.height": HIGH, "mesh.die_width": DIE, "mesh.die_height": DIE}
GOLDEN, MASK = 0x9E3779B97F4A7C15, 2**64 - 1


def machine(percent=25, seed=3, **origin):
    constants = {"defects.percent": percent, "defects.seed": seed, "defects.detour_cycles": 3}
    return load_machine("wse3x4", SMALL | constants | {f"mesh.origin_{k}": v for k, v in origin.items()})


def split_mix(state):
    bits = state + GOLDEN & MASK
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 & MASK
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB & MASK
    return bits ^ bits >> 31


def defective_before(x, y, seed=3):
    draw = Fraction(split_mix(split_mix(seed) + (y << 32 | x) * GOLDEN), 2**64)
    return next(cores for cores in count() if draw >= Fraction(1, 4) ** (cores + 1))


def core_of(x, y):
    """The row of its die in which a PE has come to lie."""
    cores = []
    for row in range(y - y % HIGH % DIE, y + 1):
        cores += ["defective"] * defective_before(x, row) + [row]
    return cores.index(y)


def test_the_hash_is_splitmix64():
    assert split_mix(0) == 0xE220A8397B1DCDAF  # its well-known first output


def test_each_link_is_longer_by_the_rows_that_it_passes():
    def detours(side):
        faulty, whole = (LinkMap(machine(percent), 2 * WIDE, 2 * HIGH).sides[side] for percent in (25, 0))
        for field in ("credit", "burst_words", "rest_cycles"):
            assert np.array_equal(faulty[field], whole[field])
        return faulty["delay"] - whole["delay"]

    west, east, north, south = map(detours, range(4))
    for y, x in np.ndindex(east.shape):
        climbed = abs(core_of(x + 1, y) - core_of(x, y))
        assert east[y, x] == (3 * climbed if (x + 1) % WIDE else 0)
        assert south[y, x] == (3 * defective_before(x, y + 1) if (y + 1) % HIGH else 0)
    assert np.array_equal(west[:, 1:], east[:, :-1]) and np.array_equal(north[1:], south[:-1])
    assert east.max() > 3 and south.max() > 3


@pytest.mark.parametrize(("x", "y", "width", "height"), [(0, 0, 5, 3), (2, 6, 12, 9), (10, 13, 3, 9)])
def test_a_rectangle_has_the_same_links_in_any_layout(x, y, width, height):
    whole, part = LinkMap(machine(), 2 * WIDE, 2 * HIGH), LinkMap(machine(x=x, y=y), width, height)
    for side, inner in enumerate((np.s_[:, 1:], np.s_[:, :-1], np.s_[1:], np.s_[:-1])):
        assert np.array_equal(
            whole.sides[side][y : y + height, x : x + width][inner], part.sides[side][inner]
        )


def test_the_share_of_defective_cores_is_as_asked_and_the_seed_chooses_them():
    def skipped(percent, seed):
        wse3 = load_machine("wse3", {"defects.percent": percent, "defects.seed": seed})
        return repairs(wse3, *axes(wse3, 500, 500))[0]

    few, many, others = skipped(1, 0), skipped(10, 0), skipped(10, 1)
    for percent, cores in ((1, few), (10, many), (10, others)):
        assert 100 * cores.sum() / (cores.sum() + cores.size) == pytest.approx(percent, rel=0.06)
    assert (few <= many).all()
    for a, b in ((many, others), (many[1:], many[:-1]), (many[:, 1:], many[:, :-1])):
        assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 0.01
