"""The counters and the digest, which every run reports."""

import hashlib

import numpy as np

from wsesim.engine.model.state import Activity
from wsesim.engine.wafer import pes_of_kernels
from wsesim.host.strips.strip import Strip
from wsesim.host.strips.strips import Strips
from wsesim.image.isa import LINKS, PORT_NAMES
from wsesim.image.records import whole_lines


def read_counters(strips: Strips, now: int) -> dict[str, np.ndarray]:
    records = strips.field("counters")
    counters = {f"{kind.name.lower()}_cycles": records["cycles"][..., kind].copy() for kind in Activity}

    # A wait is booked when it ends, so at a pause those that still go on are missing.
    waited = np.maximum(now - strips.field("accounted"), 0)
    receives = strips.field("inputs_in_use") != 0
    sends = (strips.field("outputs_in_use") != 0) & ~receives
    counters["receive_wait_cycles"] += waited * receives
    counters["send_wait_cycles"] += waited * sends
    counters["idle_cycles"] += waited * ~(receives | sends)

    counters |= {name: records[name].copy() for name in records.dtype.names or () if name != "cycles"}
    hops = strips.joined(Strip.hops)
    return counters | {f"hops_{PORT_NAMES[port]}": hops[..., port].copy() for port in range(LINKS)}


def read_digest(strips: Strips) -> str:
    digest = hashlib.sha256(strips.field("finish").astype("<i8").tobytes())
    for kernel, pes in zip(strips.image.kernels, pes_of_kernels(strips.image), strict=True):
        for piece in strips.memory(pes, whole_lines(kernel.data_bytes)):
            digest.update(piece.reshape(-1).data)
    return digest.hexdigest()
