"""A message along a row, timed from one PE to another on clocks that are aligned as the SDK does it.

A wave goes east from the first PE, and each PE stamps as it passes. The host takes the wave to need a fixed
number of cycles for a hop. Where that is wrong, so is the reading, here as on the wafer.
"""

import numpy as np

from wsesim import Runtime
from wsesim.validation.kernels.harness import CslLayout, CslProgram, sample, stamp
from wsesim.validation.kernels.routes import at, route_path, row

MESSAGE, WAVE = 0, 1


class AlignedTransfer(CslProgram):
    words: int
    hops: int
    westward: bool = False
    multicast: bool = False  # whether the PEs on the way receive too
    assumed_hop_cycles: int = 1

    @property
    def stations(self) -> list[tuple[int, int]]:
        """The sender first, and the timed receiver last."""
        return row(self.hops + 1)[:: 1 if self.multicast else self.hops][:: -1 if self.westward else 1]

    def csl_layout(self) -> CslLayout:
        layout, stations = CslLayout(self.hops + 1), self.stations
        route_path(layout, MESSAGE, row(layout.width)[:: -1 if self.westward else 1], stations[1:])
        route_path(layout, WAVE, row(layout.width), sorted(stations)[1:])
        return layout.place(
            "aligned_transfer",
            at(layout, *stations),
            words=self.words,
            sends=at(layout, stations[0]),
            starts_wave=layout.x == 0,
            message_color=MESSAGE,
            wave_color=WAVE,
        )

    def host(self, runtime: Runtime) -> dict:
        sender, *receivers = (x for x, _ in self.stations)
        data = abs(sample(self.words))
        runtime.write("data", data, sender, w=1)
        for name in ("arm", "align_clocks", "go"):
            runtime.launch(name)
        received = runtime.read("data", min(receivers), w=len(receivers))[0]
        np.testing.assert_array_equal(received, [data] * len(receivers))

        def aligned(name: str, x: int) -> int:
            return stamp(runtime, name, x) - stamp(runtime, "reference", x) + x * self.assumed_hop_cycles

        return {"cycles": aligned("ended", receivers[-1]) - aligned("began", sender)}
