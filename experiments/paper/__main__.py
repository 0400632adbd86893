"""`simulate` stores the results of the paper's runs, `draw` makes figures and tables of them,
and `docs` renews those in experiments/paper/README.md.
"""

import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from experiments import page
from experiments.command import add_sweep_options, chosen
from experiments.paper import draw, stored
from experiments.paper.baselines import read_baselines
from experiments.paper.settings import SETTINGS, SIZES
from experiments.paper.simulate import WHOLE_UP_TO, simulate
from experiments.paper.solves import Results
from wsesim import InputError
from wsesim.cli.failures import exit_status
from wsesim.cli.parser import Parser
from wsesim.errors import warn

COMMAND = "python -m experiments.paper"


def main(words: Sequence[str]) -> None:
    commands = {"simulate": _simulate, "draw": _draw, "docs": _docs}
    top = Parser(COMMAND, __doc__)
    top.add_argument("command", choices=commands)
    name = top.parse(words[:1]).command
    parser = Parser(f"{COMMAND} {name}")
    add = parser.add_argument
    add("--results", type=Path, default=stored.RESULTS, metavar="FOLDER", help="of the stored results")
    commands[name](parser, words[1:])


def _simulate(parser: Parser, words: Sequence[str]) -> None:
    add = parser.add_argument
    add_size = partial(add, type=int, choices=SIZES, metavar="SIZE")
    add("names", nargs="*", metavar="RUN", help="such as V_S64_L6_6_6_6 (default: all 39)")
    add_size("--up-to", default=SIZES[-1], help="leave out larger runs")
    add_size("--whole-up-to", default=WHOLE_UP_TO, help="above it, simulate one cycle (default: %(default)s)")
    add_sweep_options(add)
    add("--fresh", action="store_true", help="simulate even what is cached")
    add("--scheduler", metavar="ADDRESS", help="of a Dask cluster to run on")
    given = parser.parse(words)
    names = chosen(given.names, [setting.name for setting in SETTINGS], "run")
    settings = [setting for setting in SETTINGS if setting.name in names and setting.size <= given.up_to]
    if not settings:
        raise InputError(f"those runs are all larger than {given.up_to}", "raise --up-to, or leave it out")
    sweeping = {name: getattr(given, name) for name in ("jobs", "threads", "cache", "fresh", "scheduler")}
    changed = simulate(settings, given.results, given.whole_up_to, **sweeping)
    if changed and len(settings) < len(SETTINGS):
        rule = f"the stored results of {len(changed)} runs changed, so the others may be out of date"
        warn(rule, "run `make paper-full`")


def _draw(parser: Parser, words: Sequence[str]) -> None:
    add = parser.add_argument
    add("names", nargs="*", metavar="OUTPUT", help=f"{', '.join(draw.OUTPUTS)} (default: all)")
    add("--out", type=Path, default=Path("build/paper"), metavar="FOLDER", help="(default: %(default)s)")
    add("--baseline", type=Path, metavar="CSV", help="your own times, for Fig. 5 and Table 4")
    add("--check", choices=("yes", "no"), help="whether they include the convergence check")
    given = parser.parse(words)
    names = chosen(given.names, draw.OUTPUTS, "output")
    check = None if given.check is None else given.check == "yes"
    own = read_baselines(given.baseline, check) if given.baseline else []
    for baseline in own:
        if not any(map(baseline.timing, SETTINGS)):
            rule = f"{given.baseline}: '{baseline.name}' has none of the paper's runs"
            raise InputError(rule, "see experiments/paper/README.md for their sizes and sweeps")
        if unused := [setting.name for setting in baseline.timings if setting not in SETTINGS]:
            warn(f"{given.baseline}: left out, as the paper has no such run: {', '.join(unused):.200}")
    draw.write(Results(given.results), own, names, given.out)
    print(f"The figures and tables are in {given.out}")


def _docs(parser: Parser, words: Sequence[str]) -> None:
    make = partial(draw.make, Results(parser.parse(words).results))
    page.renew(Path(__file__).with_name("README.md"), make, make)


if __name__ == "__main__":
    sys.exit(exit_status(lambda: main(sys.argv[1:])))
