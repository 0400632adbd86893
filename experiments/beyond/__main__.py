"""`simulate` stores the results of the studies, and `draw` makes figures and tables of them."""

import sys
from collections.abc import Sequence
from pathlib import Path

from experiments import page
from experiments.beyond import draw, results, tables
from experiments.beyond.studies import STUDIES
from experiments.command import add_sweep_options, run_studies, study_parser
from wsesim import InputError
from wsesim.cli.failures import exit_status

SIZES = [1 << power for power in range(3, 11)]


def main(words: Sequence[str]) -> None:
    parser = study_parser("beyond", __doc__, STUDIES)
    parser.add_argument("--results", type=Path, metavar="FOLDER", help="in place of the stored ones")
    add = parser.group("simulate")
    add("--size", type=int, choices=SIZES, metavar="N", help="in place of each study's; needs --results")
    add_sweep_options(add)
    given = parser.parse(words)
    if given.size and not given.results:
        raise InputError("another size would replace the project's stored results", "add --results FOLDER")
    folder = given.results or results.RESULTS

    def simulate(name: str) -> str:
        sweeping = {"jobs": given.jobs, "threads": given.threads, "cache": given.cache}
        return results.as_text(results.make(name, given.size or STUDIES[name].size, **sweeping))

    def write(name: str) -> None:
        draw.write(results.read(folder, name), name, given.out)

    run_studies(given, STUDIES, folder, results.STUDY, simulate, write)
    if given.command == "draw" and given.docs:
        page.renew(
            Path(__file__).with_name("README.md"),
            lambda name: tables.table(results.read(folder, name), name),
            lambda name: draw.FIGURES[name](results.read(folder, name)),
        )


if __name__ == "__main__":
    sys.exit(exit_status(lambda: main(sys.argv[1:])))
