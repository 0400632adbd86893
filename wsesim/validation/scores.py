"""Simulating data sets, and how far the results lie from the measurements."""

from __future__ import annotations

import json
import statistics
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

from wsesim import Program, ProgramWarning, Result, run
from wsesim.validation.data_set import Case, DataSet

SCHEMA = 1
AS_PUBLISHED = ".*(bank clashes|sent and never received|reserves output queue 0)"
"""The warnings that the original kernels would earn too. Some are there to measure clashes."""


@dataclass(frozen=True)
class Row:
    case: Case
    simulated: float

    @property
    def error(self) -> float:
        """Relative to the measurement, and positive where the model is slower."""
        return self.simulated / self.case.measured - 1


@dataclass(frozen=True)
class Errors:
    """The sizes of the errors of some rows; None if there are no rows."""

    rows: int
    median: float | None
    worst: float | None

    @classmethod
    def of(cls, rows: Sequence[Row]) -> Errors:
        sizes = [abs(row.error) for row in rows]
        return cls(len(sizes), statistics.median(sizes) if sizes else None, max(sizes, default=None))


@dataclass(frozen=True)
class Score:
    data_set: DataSet
    rows: list[Row]

    @property
    def overall(self) -> Errors:
        return Errors.of(self.rows)

    @property
    def held_out(self) -> Errors:
        return Errors.of([row for row in self.rows if not row.case.fitted])

    @property
    def meets_target(self) -> bool:
        return self.data_set.target is None or (self.overall.median or 0) <= self.data_set.target


def score_all(data_sets: Sequence[DataSet], constants: Mapping[str, Any] | None = None) -> list[Score]:
    """Data sets that ask for the same program on the same machine share one run.

    `constants` override those of every machine.
    """
    results: dict[tuple[str, str], Result] = {}

    def simulate(machine: str, program: Program, overrides: dict[str, Any] | None = None) -> Result:
        if (key := (machine, repr((program, overrides)))) not in results:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", AS_PUBLISHED, ProgramWarning)
                results[key] = run(program, machine, overrides={**(constants or {}), **(overrides or {})})
        return results[key]

    return [
        Score(each, [Row(case, case.predict(partial(simulate, each.machine))) for case in each.cases])
        for each in data_sets
    ]


def to_json(scores: Sequence[Score]) -> str:
    """docs/cli.md describes the fields."""
    return json.dumps({"schema": SCHEMA, "data_sets": [_plain(score) for score in scores]}, indent=2) + "\n"


def _plain(score: Score) -> dict[str, Any]:
    data_set = score.data_set
    return {
        "name": data_set.name,
        "machine": data_set.machine,
        "origin": data_set.origin.value,
        "source": data_set.source,
        "target": data_set.target,
        "all": asdict(score.overall),
        "held_out": asdict(score.held_out),
        "rows": [
            {
                "label": row.case.label,
                "measured": row.case.measured,
                "simulated": row.simulated,
                "error": row.error,
                "bound": row.case.bound,
                "fitted": row.case.fitted,
                "note": row.case.note,
            }
            for row in score.rows
        ],
    }
