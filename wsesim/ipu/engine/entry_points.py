"""The compiled functions that Python calls."""

from __future__ import annotations

from wsesim.engine.jit.library import Library
from wsesim.image.records import Span
from wsesim.ipu.engine.messages import place_all
from wsesim.ipu.engine.state import Device, Job, Transfer, Worker
from wsesim.ipu.engine.workers import run_tile

LIBRARY = Library(__file__)

place_messages = LIBRARY.entry_point(place_all)


@LIBRARY.entry_point
def run_tiles(device: Device, job: Job, worker: Worker, first: int, end: int) -> None:
    """Run some tiles' part of a compute set, up to the first that has a problem."""
    for place in range(first, end):
        if not worker.problem:
            run_tile(device, job, worker, place)


@LIBRARY.entry_point
def move_bytes(device: Device, transfers: Span[Transfer], source_shift: int, destination_shift: int) -> None:
    halves, marks = device.halves, device.marks
    for number in range(transfers.length):
        transfer = transfers[number]
        source = (transfer.source + source_shift) >> 1
        destination = (transfer.destination + destination_shift) >> 1
        for index in range(transfer.bytes >> 1):
            halves[destination + index] = halves[source + index]
        for index in range(transfer.bytes >> 1 if device.has_unwritten else 0):
            marks[destination + index] = marks[source + index]
