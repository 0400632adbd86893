"""Fit the constants of a mesh's core and ramps to small kernels, and write them into wsesim/machine/.

Each fit moves its constants a cycle at a time, while that lowers the squared error of its rows. It uses the
rows that `wsesim validate --rows` marks as fitted. A machine inherits from those that are fitted before it.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from wsesim import load_machine
from wsesim.files import check_writable, write_bytes
from wsesim.validation import data_sets
from wsesim.validation.data_set import DataSet
from wsesim.validation.scores import score_all

MACHINES = Path(__file__).parents[1] / "wsesim" / "machine"
GAIN = 0.9  # a step must leave at most this share of the squared error, so that noise moves nothing


class Fit(NamedTuple):
    file: str  # the machine that holds the constants
    machine: str  # the one whose measurements decide them
    kernels: tuple[str, ...]
    ranges: dict[str, range]  # the values that make physical sense

    def data_sets(self) -> list[DataSet]:
        chosen = (each for each in data_sets(self.kernels) if each.machine == self.machine)
        return [replace(each, cases=[case for case in each.cases if case.fitted]) for each in chosen]


SIMFAB = "wse3-simfab"
RAMP = {"router.to_router_cycles": range(1, 10)}
EXIT = {"core.task_exit_cycles": range(1, 7)}
SETTLE = {"vector.settle_cycles": range(4)}
LOOP = {"core.loop_cycles": range(6, 11)}
REBIND = {"vector.rebind_cycles": range(1, 10), "vector.option_cycles": range(5)}
MAP = {"vector.map_least_cycles": range(1, 7)}
BRANCHES = {"core.branch_cycles": range(2, 5), "core.jump_cycles": range(4, 8)}
TRAFFIC = {"vector.free_traffic_bytes": range(17), "vector.traffic_rest_thousandths": range(101)}
FITS = (
    Fit("wse3", SIMFAB, ("vector-ops",), SETTLE),
    Fit(SIMFAB, SIMFAB, ("saxpy",), LOOP),
    Fit("wse3", SIMFAB, ("matvec",), REBIND | MAP),
    Fit(SIMFAB, SIMFAB, ("round-trip", "chain-reduce"), RAMP),
    Fit("wse3", SIMFAB, ("round-trip", "chain-reduce", "heat"), EXIT),
    Fit("wse3", "wse3", ("saxpy",), LOOP),
    Fit("wse3", "wse3", ("spmv-chain",), RAMP),
    Fit("wse2", "wse2", ("vector-ops",), SETTLE),
    Fit("wse2", "wse2", ("matvec",), REBIND | LOOP),
    Fit("wse2", "wse2", ("round-trip", "chain-reduce"), RAMP),
    Fit("wse2", "wse2", ("chain-reduce", "heat", "tiled"), EXIT | BRANCHES),
    Fit("cs2", "cs2", ("stream",), TRAFFIC),
)


def best_values(fit: Fit) -> dict[str, int]:
    used = fit.data_sets()

    @cache
    def loss(values: tuple[int, ...]) -> float:
        scores = score_all(used, dict(zip(fit.ranges, values, strict=True)))
        return sum(row.error**2 for score in scores for row in score.rows)

    def neighbours(values: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
        for place, allowed in enumerate(fit.ranges.values()):
            for value in (values[place] - 1, values[place] + 1):
                if value in allowed:
                    yield (*values[:place], value, *values[place + 1 :])

    values = tuple(load_machine(fit.machine)[key] for key in fit.ranges)
    while loss(better := min(neighbours(values), key=loss)) < GAIN * loss(values):
        values = better
    return dict(zip(fit.ranges, values, strict=True))


def with_value(text: str, key: str, value: int) -> str:
    """A machine file's text, with another value for a constant that it lists."""
    table, name = key.split(".")
    text, count = re.subn(rf"(?ms)(^\[{table}\]$.*?^{name} = {{ value = )\d+", rf"\g<1>{value}", text)
    assert count == 1, f"the file does not list {key}"
    return text


def main() -> None:
    for fit in FITS:
        check_writable(path := MACHINES / f"{fit.file}.toml")
        text, before = path.read_text("utf-8"), load_machine(fit.machine)
        for key, value in best_values(fit).items():
            print(f"{fit.file}: {key} = {value} (was {before[key]})")
            text = with_value(text, key, value)
        write_bytes(path, text.encode())
        for score in score_all(fit.data_sets()):
            for row in score.rows:
                print(f"    {score.data_set.name} on {fit.machine}, {row.case.label}: {row.error:+.1%}")


if __name__ == "__main__":
    main()
