"""`simulate` stores the results of the runs, and `draw` makes a figure and tables of them."""

import sys
from collections.abc import Sequence
from pathlib import Path

from experiments.command import chosen
from experiments.decode import draw, runs
from experiments.output import write_figure, write_table
from wsesim.cli.failures import exit_status
from wsesim.cli.parser import Parser
from wsesim.outputs import prepare


def main(words: Sequence[str]) -> None:
    parser = Parser("python -m experiments.decode", __doc__)
    parser.add_argument("command", choices=("simulate", "draw"))
    parser.add_argument(
        "names", nargs="*", metavar="RUN", help=f"to simulate: {', '.join(runs.RUNS)} (default: all)"
    )
    parser.add_argument(
        "--results", type=Path, default=runs.RESULTS, metavar="FOLDER", help="in place of the stored ones"
    )
    parser.group("simulate")("--threads", type=int, help="host threads")
    add = parser.group("draw")
    add("--out", type=Path, default="build/decode", metavar="FOLDER", help="(default: %(default)s)")
    add("--docs", action="store_true", help="also renew the figure of README.md")
    given = parser.parse(words)
    names = chosen(given.names, runs.RUNS, "run")
    if given.command == "simulate":
        simulate(names, given.results, given.threads)
    else:
        write(given.results, given.out, given.docs)


def simulate(names: list[str], folder: Path, threads: int | None) -> None:
    for name in names:
        prepare(folder / f"{name}.json", runs.STORED)
    for name in names:
        step = runs.simulate(name, threads)
        runs.STORED.write(folder / f"{name}.json", runs.as_text(step).encode())
        print(f"{name}: {step.cycles:,} cycles", flush=True)
    print(f"The results are in {folder}")


def write(folder: Path, out: Path, docs: bool) -> None:
    steps = {name: runs.read(folder, name) for name in runs.RUNS}
    write_table(draw.scaling_table(steps), out, "scaling", "Simulated cycles of a decode step")
    write_table(draw.comparison_table(steps), out, "waferllm", "Simulated cycles beside WaferLLM's")
    figure = draw.figure(steps)
    write_figure(figure, out, "decode")
    if docs:
        write_figure(figure, Path(__file__).parent, "decode", ["png"])
    print(f"The outputs are in {out}")


if __name__ == "__main__":
    sys.exit(exit_status(lambda: main(sys.argv[1:])))
