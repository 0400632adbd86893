"""Warnings about what ran well here, and may go otherwise on the chip."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from wsesim.engine.model.state import HAZARD_SHIFT, Hazard
from wsesim.errors import ProgramWarning, Source
from wsesim.image.isa import Op
from wsesim.observe.diagnosis.wafer_view import WaferView, quote

_WARNINGS = {
    Hazard.MEETING: (
        "wavelets of color {color} meet at this router from two sides at once, and the chip's behaviour is "
        "then not known",
        "let the senders take turns, for example through a switch, or give each its own color",
    ),
    Hazard.SPENT_CONTROL: (
        "a control wavelet of color {color} whose commands are used up comes to this ramp; it is kept from "
        "the core here, but the manual is silent, and one user saw it arrive as data on a CS-3",
        "end its commands with Command.NOP, which keeps it from the cores",
    ),
    Hazard.POPPED_DATA: (
        "a control wavelet of color {color} brings data after its command was popped; the data is whole "
        "here, but one user saw a pop destroy it on a CS-3",
        "send the data in a wavelet that no router pops",
    ),
    Hazard.CONTROL_IN_RECEIVE: (
        "a control wavelet of color {color} starts its task in the middle of a receive, which on the chip "
        "would take it as data",
        "send it after all that the receive takes, or give that on_control",
    ),
    Hazard.REROUTE: (
        "this rewrites a route in mid-stream, with no teardown, and the chip's behaviour is then not known",
        "halt the color with a teardown or turn a switch, or wait until its wavelets have passed",
    ),
    Hazard.ODD_FORWARD: (
        "this moves an odd number of 16-bit elements from the fabric to the fabric; one unreviewed report "
        "says that this hangs a WSE-3, and the manual is silent",
        "pad the length to an even one, or receive into memory and send from there",
    ),
    Hazard.BLOCKING_STREAM: (
        "this blocking operation is on a color of the host's stream; on the chip the core must be free to "
        "run the host's command, so it stalls unless the queues can do without",
        "use a microthread ({terms.start}) or a data task",
    ),
    Hazard.MARKED_DATA: (
        "the control transform clears the top two bits of a data wavelet that has some there",
        "keep data within 30 bits, and an index within 14",
    ),
    Hazard.EARLY_USE: (
        "this uses elements that a microthread has yet to receive, so the result depends on a race",
        "wait for the receive's completion, or use a second buffer",
    ),
    Hazard.OVERFLOW: (
        "this is the first operation to overflow a 16-bit float to infinity",
        "scale the values, or compute in f32; an f16 ends at 65,504",
    ),
}


def hazards(view: WaferView) -> Iterator[ProgramWarning]:
    """The earliest of each kind."""
    events = view.tiles["hazards"]
    for hazard in map(Hazard, np.flatnonzero(events.any(axis=0)).tolist()):
        if hazard is Hazard.ODD_FORWARD and not view.wafer.machine["vector.warns_of_odd_forward"]:
            continue
        pes = np.flatnonzero(events[:, hazard])
        pe = int(pes[(events[pes, hazard] >> HAZARD_SHIFT).argmin()])
        cycle, place = divmod(int(events[pe, hazard]), 1 << HAZARD_SHIFT)
        rule, fix = (text.format(color=place, terms=view.terms) for text in _WARNINGS[hazard])
        source, details = None, []
        if hazard >= Hazard.REROUTE:
            source = view.image.debug.sources[place]
        elif lines := _senders(view, place, only_control=hazard is not Hazard.MEETING):
            details = ["such wavelets are sent at", *quote(lines)]
        details += [f"it happens on {view.name(pes)}"] * (len(pes) > 1)
        yield ProgramWarning(rule, fix, source, pe=view.place(pe), cycle=cycle - 1, details=details)


def _senders(view: WaferView, color: int, only_control: bool) -> list[Source]:
    """The lines that send through a queue which starts on a color."""
    code, lines = view.image.code, []
    chosen = code["op"] == Op.VECTOR
    if only_control:
        chosen[chosen] = view.image.vector_operations["control"][code["target"][chosen]]
    for number, kernel in enumerate(view.image.kernels):
        queues = [queue for queue, colors in kernel.output_colors.items() if (colors == color).any()]
        lines += view.code_index.find(number, chosen & np.isin(view.code_index.queues["output"], queues))
    return list(dict.fromkeys(lines))
