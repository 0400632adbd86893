"""wsesim plot"""

import io
import warnings
from pathlib import Path
from typing import Any

from wsesim.cli.output import one_line, show
from wsesim.cli.output_files import check_can_plot
from wsesim.cli.parser import Parser
from wsesim.errors import InputError, public_path
from wsesim.observe.plots.levels import PHASES, UShape, level_rows, u_shape
from wsesim.observe.plots.roofline import roofline, run_roofline
from wsesim.outputs import PLOT, PLOT_MARK, prepare
from wsesim.runs.saved import SavedResult
from wsesim.sweeps.saved import read_results

MAX_RESULTS = 21  # as many as there are styles of line


def main(parser: Parser, words: list[str]) -> None:
    parser.add_argument("files", nargs="+", metavar="RESULT.json", help="of `wsesim run` or `wsesim sweep`")
    help = "for u_shape.png and roofline.png (default: this folder)"
    parser.add_argument("--out", type=Path, default=Path(), metavar="FOLDER", help=help)
    arguments = parser.parse(words)
    results = _read(arguments.files)
    shapes = [_shape_of(name, result) for name, result in results]
    check_can_plot("wsesim plot")
    from wsesim.observe.plots.figures import Run, roofline_figure, u_shape_figure

    runs = [
        Run(_label(name, result), result.clock_mhz, shape, _roof_of(result))
        for (name, result), shape in zip(results, shapes, strict=True)
    ]
    figures = {arguments.out / "u_shape.png": u_shape_figure} if any(shapes) else {}
    figures[arguments.out / "roofline.png"] = roofline_figure
    for path in figures:
        prepare(path, PLOT)
    for path, draw in figures.items():
        PLOT.write(path, _png(draw(runs)))
    lacking = [
        f"{run.label} reports no operation counts, so it has no roofline." for run in runs if not run.roof
    ]
    show([*lacking, *(f"Wrote {path}" for path in figures)])


def _read(files: list[str]) -> list[tuple[str, SavedResult]]:
    results = []
    for file in files:
        results += [(f"{public_path(file)}{point}", result) for point, result in read_results(file)]
        if len(results) > MAX_RESULTS:
            raise InputError(f"a plot takes at most {MAX_RESULTS} results", "give fewer")
    return results


def _roof_of(result: SavedResult) -> dict[str, Any] | None:
    """By level if the program counts its own operations, or else of the whole run."""
    whole = run_roofline(result.counters, result.pes, result.cycles - result.copy_cycles, result.constants)
    return roofline(result.program, result.constants) or whole


def _shape_of(name: str, result: SavedResult) -> UShape | None:
    if shape := u_shape(result.program):
        return shape
    if result.options.get("timers") is False:
        raise InputError(f"{name} has no times by level", "run the program again with --timers")
    if level_rows(result.program):
        fix = f"give each level a number under `cycles`, or under some of: {', '.join(PHASES)}"
        raise InputError(f"{name} has levels, but no time for each", fix)
    if _roof_of(result):
        return None
    fix = "plot a multigrid's result, such as that of poisson or ipu_gmg, or that of a mesh's run with floats"
    raise InputError(f"{name} has no levels, and no FLOPs", fix)


def _label(name: str, result: SavedResult) -> str:
    failed = ", failed" if result.failure else ""
    return f"{one_line(name, 120)} ({one_line(result.name, 30)} on {one_line(result.machine, 30)}{failed})"


def _png(figure: Any) -> bytes:
    image = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # of a file's name, which then shows a box
        figure.savefig(image, format="png", dpi=120, metadata=PLOT_MARK)
    return image.getvalue()
