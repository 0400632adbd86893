"""What host code says about where it runs. Every platform is simulated."""

from __future__ import annotations

import os
from dataclasses import dataclass
from enum import Enum

from wsesim.errors import CallError, quoted
from wsesim.files import PathLike


class SdkTarget(Enum):
    WSE2 = "wse2"
    WSE3 = "wse3"


@dataclass
class SimfabConfig:
    """Only `suppress_trace` has an effect. Memory stays readable after a run, without a core."""

    num_threads: int = 16
    suppress_trace: bool = False
    dump_core: bool = False
    core_path: PathLike | None = None


@dataclass(frozen=True)
class SdkExecutionPlatform:
    cmaddr: str | None
    config: SimfabConfig
    target: SdkTarget

    def is_simulation(self) -> bool:
        return True

    def is_system(self) -> bool:
        return False


@dataclass(frozen=True)
class SdkCompileArtifacts:
    """The folder of a compiled program."""

    artifacts_path: PathLike

    def __fspath__(self) -> str:
        return os.fspath(self.artifacts_path)


def get_platform(
    cmaddr: str | None = None, config: SimfabConfig | None = None, target: SdkTarget = SdkTarget.WSE3
) -> SdkExecutionPlatform:
    config = SimfabConfig() if config is None else config
    for value, kind in ((cmaddr or "", str), (config, SimfabConfig), (target, SdkTarget)):
        if not isinstance(value, kind):
            rule = f"{quoted(value)} is no {kind.__name__}"
            raise CallError(rule, "call get_platform(cmaddr, config, target)")
    return SdkExecutionPlatform(cmaddr, config, target)


def get_simulator(
    config: SimfabConfig | None = None, target: SdkTarget = SdkTarget.WSE3
) -> SdkExecutionPlatform:
    return get_platform(None, config, target)


def get_system(cmaddr: str) -> SdkExecutionPlatform:
    return get_platform(cmaddr)
