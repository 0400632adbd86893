"""Copies that would overtake the PEs' work in the SDK, where a launch ends with the last release."""

from __future__ import annotations

import numpy as np

from wsesim.engine.model.state import NEVER
from wsesim.errors import Source, warn
from wsesim.host.copies.regions import Region
from wsesim.host.strips.strip import Strip
from wsesim.host.strips.strips import Strips
from wsesim.host.windows import first_pe


class Races:
    """Here a launch of an image that is not raw lasts until all is at rest, so its copies never do."""

    def __init__(self, strips: Strips) -> None:
        self._strips = strips
        self._late: np.ndarray | None = None  # by PE: the cycles that it has worked on after the last release

    def end_launch(self) -> None:
        released, self._late = self._strips.most("released"), None
        if released and self._strips.most("finish") > released + self._copy_cycles:
            self._late = self._strips.joined(_last_work) - released

    def forget(self) -> None:
        """The host has waited for something else since."""
        self._late = None

    def check(self, region: Region) -> None:
        if self._late is None:
            return
        late = self._late[region.pes]
        if late.max() > self._copy_cycles:
            latest = first_pe(region.pes, late == late.max())
            warn(
                f"in the SDK this copy of '{region.name}' would race with {latest}, "
                f"which works on for {late.max():,} cycles after all PEs have released the host",
                "release the host only when the work is done, as in the task that a microthread activates",
                Source.of_caller(),
            )
            self.forget()

    @property
    def _copy_cycles(self) -> int:
        """That the quickest copy takes."""
        return self._strips.image.machine["host.copy_cycles"]


def _last_work(strip: Strip) -> np.ndarray:
    """Of each core and its threads. A router that only passes wavelets on touches no memory."""
    core = np.where(strip.tiles["ready"] == NEVER, 0, strip.tiles["ready"])
    return np.maximum(core, strip.wafer.threads["ready"][strip.own].max(axis=-1))
