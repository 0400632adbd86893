"""How an image says which way each color goes. Arrays over PEs are indexed [y, x]."""

from __future__ import annotations

from enum import IntFlag
from typing import Annotated

import numpy as np

from wsesim.image import isa
from wsesim.image.isa import STEP_X, STEP_Y, SWITCH_POSITIONS
from wsesim.image.records import I32, U8, Flag, Record


class Port(IntFlag):
    """The sides of a router. Combine them with `|`."""

    WEST = 1 << isa.WEST
    EAST = 1 << isa.EAST
    NORTH = 1 << isa.NORTH
    SOUTH = 1 << isa.SOUTH
    RAMP = 1 << isa.RAMP


class Switch(Record):
    """The routes of one color at one router. Position 0 is the base route; 0 means no change."""

    inputs: Annotated[list[U8], SWITCH_POSITIONS]
    outputs: Annotated[list[U8], SWITCH_POSITIONS]
    position: U8
    last: U8
    ring: Flag
    pop: U8


class Filter(Record):
    """Data goes down the ramp if its key lies from `low` to `high`: the count, or else its upper half."""

    low: I32
    high: I32
    period: I32  # of the count; 0 if there is none
    count: I32
    counts_data: Flag
    counts_control: Flag
    is_set: Flag
    is_sparse: Flag  # after its period it takes the next, and after the last it lets all pass
    only_control: Flag  # no data passes, and a control wavelet only if the count is `high`
    next_period: I32


def current_route(switches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The inputs and outputs of switches that have advanced from 0 to their position."""
    inputs, outputs = (switches[side][..., 0].copy() for side in ("inputs", "outputs"))
    for position in range(1, min(int(switches["position"].max(initial=0)) + 1, SWITCH_POSITIONS)):
        for current, side in ((inputs, "inputs"), (outputs, "outputs")):
            ports = switches[side][..., position]
            np.copyto(current, ports % isa.NOWHERE, where=(ports != 0) & (position <= switches["position"]))
    return inputs, outputs


def beyond(values: np.ndarray, port: int) -> np.ndarray:
    """For each PE, the value of its neighbour across `port`; zero past the edge."""
    height, width = values.shape
    return np.pad(values, 1)[1 + STEP_Y[port] :, 1 + STEP_X[port] :][:height, :width]


def color_beyond(swaps: dict[int, np.ndarray], color: int, port: int, shape: tuple[int, ...]) -> np.ndarray:
    """For each PE, the color in which its neighbour across `port` takes what it sends in this one."""
    swapped = beyond(swaps[color], port) >> (port ^ 1) & 1 if color in swaps else 0
    return np.broadcast_to(color ^ swapped, shape)
