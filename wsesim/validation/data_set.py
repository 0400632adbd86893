"""Data sets: measured figures, each with the way to simulate it."""

import csv
from collections.abc import Callable
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from enum import Enum
from pathlib import Path
from types import SimpleNamespace

from wsesim import Program, Result

SIMULATED = {3: "wse3-simfab", 2: "wse2"}
"""The machine that stands for the vendor's simulator, by the `wse` column of a table."""

USUAL_BOUND = 0.05

Simulate = Callable[..., Result]
"""Runs a program on the data set's machine, with any `overrides`. Equal requests share one run."""


class Origin(Enum):
    HARDWARE = "hardware"
    SIMULATOR = "vendor simulator"
    SECOND_HAND = "vendor simulator, second-hand"
    IPU = "IPU hardware"

    @property
    def title(self) -> str:
        return self.value[0].upper() + self.value[1:]

    @property
    def target(self) -> float:
        """The median error that a data set should stay within, unless it has its own."""
        return 0.05 if self is Origin.HARDWARE else 0.03


@dataclass(frozen=True)
class Case:
    label: str
    measured: float
    predict: Callable[[Simulate], float]
    _: KW_ONLY
    fitted: bool = False  # whether some constant was chosen to match it
    note: str = ""  # why the model misses it
    quick: bool = True  # whether --quick includes it
    bound: float = USUAL_BOUND  # the size of error that the tests allow


@dataclass(frozen=True)
class DataSet:
    name: str  # shared by the data sets of one kernel on several machines
    machine: str
    origin: Origin
    source: str
    cases: list[Case]
    own_target: float | None = None
    is_scored: bool = True

    @property
    def target(self) -> float | None:
        return (self.own_target or self.origin.target) if self.is_scored else None


def reported(program: Program, key: str = "cycles") -> Callable[[Simulate], float]:
    """The usual prediction: a figure in what the program's host code returns."""
    return lambda simulate: simulate(program).program[key]


def excess(program: Program, baseline: Program) -> Callable[[Simulate], float]:
    """The cycles over those of another program, for a harness whose fixed cost is unknown."""
    return lambda simulate: reported(program)(simulate) - reported(baseline)(simulate)


def read_table(name: str, **wanted: object) -> list[SimpleNamespace]:
    """The rows of data/NAME.csv that have the wanted values, with the columns as attributes."""
    with (Path(__file__).with_name("data") / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        rows = [{column: _parse(text) for column, text in row.items()} for row in csv.DictReader(file)]
    return [SimpleNamespace(**row) for row in rows if wanted.items() <= row.items()]


def _parse(text: str) -> int | float | str:
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return text
