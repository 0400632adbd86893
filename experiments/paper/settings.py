"""The paper's 39 runs."""

from dataclasses import dataclass
from typing import NamedTuple

SIZES = (4, 8, 16, 32, 64, 128, 256, 512)


@dataclass(frozen=True, order=True)
class Setting:
    """The fields are options of gmg_vcycle."""

    size: int
    levels: int
    pre: int
    post: int
    bottom: int
    cycle: str = "v"

    @property
    def name(self) -> str:
        """As in the CS-3's logs."""
        return f"{self.cycle.upper()}_S{self.size}_L{self.levels}_{self.pre}_{self.post}_{self.bottom}"

    @property
    def label(self) -> str:
        sweeps = Configuration(self.pre, self.post, self.bottom, self.levels < full_depth(self.size))
        return f"{self.cycle.upper()} {sweeps}"

    @property
    def sweeps(self) -> list[int]:
        """In one cycle, by level."""
        sweeps = [self.pre + self.post] * (self.levels - 1) + [self.bottom]
        return [visits * each for visits, each in zip(self._visits, sweeps, strict=True)]

    @property
    def stencil_calls(self) -> list[int]:
        """Likewise: the sweeps, the residual, and the convergence check."""
        residuals = [*self._visits[:-1], 0]
        return [sweeps + residuals[level] + (level == 0) for level, sweeps in enumerate(self.sweeps)]

    @property
    def _visits(self) -> list[int]:
        return [2**level if self.cycle == "w" else 1 for level in range(self.levels)]


class Configuration(NamedTuple):
    pre: int
    post: int
    bottom: int
    shallow: bool = False

    def at(self, size: int, cycle: str = "v") -> Setting:
        return Setting(size, full_depth(size) - 2 * self.shallow, self.pre, self.post, self.bottom, cycle)

    def __str__(self) -> str:
        return f"{self.pre}/{self.post}/{self.bottom}{' shallow' * self.shallow}"


def full_depth(size: int) -> int:
    return size.bit_length() - 1


DEEP, SHALLOW = Configuration(6, 6, 6), Configuration(6, 6, 6, shallow=True)
CONFIGURATIONS = (DEEP, Configuration(6, 6, 100), Configuration(4, 4, 6), Configuration(4, 4, 100), SHALLOW)
COMPARED_SIZES = SIZES[2:]  # those that have a shallow run and a GH200's times
LARGEST, BY_LEVEL_FROM = 512, 64  # the sizes between which figures by level are drawn
W_CYCLE = DEEP.at(256, "w")
SETTINGS = sorted(
    [
        configuration.at(size)
        for configuration in CONFIGURATIONS
        for size in (COMPARED_SIZES if configuration.shallow else SIZES)
    ]
    + [W_CYCLE]
)
