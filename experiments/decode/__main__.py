"""`simulate` stores the results of the runs, and `draw` makes a figure and tables of them."""

import sys
from collections.abc import Sequence
from pathlib import Path

from experiments import page
from experiments.command import chosen, store, study_parser
from experiments.decode import draw, runs
from experiments.output import write_figure, write_table
from wsesim.cli.failures import exit_status


def main(words: Sequence[str]) -> None:
    parser = study_parser("decode", __doc__, runs.RUNS)
    parser.add_argument(
        "--results", type=Path, default=runs.RESULTS, metavar="FOLDER", help="in place of the stored ones"
    )
    parser.group("simulate")("--threads", type=int, help="host threads")
    given = parser.parse(words)
    names = chosen(given.names, runs.RUNS, "run")

    def simulate(name: str) -> str:
        step = runs.simulate(name, given.threads)
        print(f"{name}: {step.cycles:,} cycles", flush=True)
        return runs.as_text(step)

    if given.command == "simulate":
        store(names, given.results, runs.STORED, simulate)
    else:
        write(given.results, given.out, given.docs)


def write(folder: Path, out: Path, docs: bool) -> None:
    steps = {name: runs.read(folder, name) for name in runs.RUNS}
    tables, figure = draw.tables(steps), draw.figure(steps)
    for name, table in tables.items():
        write_table(table.rows, out, name, table.title)
    write_figure(figure, out, "decode")
    if docs:
        page.renew(Path(__file__).with_name("README.md"), tables.__getitem__, lambda _: figure)
    print(f"The outputs are in {out}")


if __name__ == "__main__":
    sys.exit(exit_status(lambda: main(sys.argv[1:])))
