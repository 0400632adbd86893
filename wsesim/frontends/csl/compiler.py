"""From a CSL program's first file to an image."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from wsesim.backend import program
from wsesim.backend.memcpy import BEFORE, BEHIND, warn_if_no_margin
from wsesim.backend.mesh import compile_program
from wsesim.errors import CompileError, Source, quoted
from wsesim.files import PathLike
from wsesim.frontends.csl.device.build import Build, Watcher
from wsesim.frontends.csl.device.rectangle import Group, Rectangle
from wsesim.frontends.csl.device.scope import Job
from wsesim.frontends.csl.device.tile import Tile
from wsesim.frontends.csl.errors import CslError, check_family, unsupported
from wsesim.frontends.csl.evaluator.frame import Frame, load_module
from wsesim.frontends.csl.kernels import translate_kernel
from wsesim.frontends.csl.language import types, varying
from wsesim.frontends.csl.language.context import Phase
from wsesim.frontends.csl.language.values import Value
from wsesim.image.checker import check_image
from wsesim.image.contents import Image
from wsesim.image.debug import Terms
from wsesim.machine import Machine, load_machine

MAX_INSTRUCTIONS = 4_000_000  # in all kernels

_PYTHON_FRAMES = 8000
# Nearly all that a compilation makes lasts, so looking for garbage often would only cost time.
_OBJECTS_A_COLLECTION = 200_000
_TERMS = Terms(
    route="@set_color_config",
    set_route="color_config.reset_routes",
    release_color="teardown.exit",
    release_host="unblock_cmd_stream()",
    start="an async operation",
    thread=".ut_id",
    attempt="a synchronous operation",
    fifo_length="the operation's result",
    view="a descriptor",
    control_task="@bind_control_task",
    export="@export_symbol",
    stream="the color to the parameters of <memcpy/get_params>",
    input_queue="an input queue",
    output_queue="an output queue",
    where="the PEs that have this configuration",
)


def compile_csl(
    path: PathLike,
    machine: PathLike | Machine = "wse3",
    params: Mapping[str, int] | None = None,
    *,
    colors: Mapping[str, int] | None = None,
    import_paths: Sequence[PathLike] = (),
    fabric: tuple[int, int] | None = None,
    offsets: tuple[int, int] | None = None,
    memcpy: bool = True,
    buffers: tuple[int, int] = (0, 0),
    fp16_format: str = "f16",
    _watcher: Watcher | None = None,
) -> Image:
    """Compile the CSL file that has a program's layout block. The arguments are those of `cslc`.

    With `fabric`, the rectangle must fit that many columns and rows at `offsets`, and memcpy beside it.
    `buffers` are memcpy's further columns in the west and the east.
    """
    if fp16_format not in ("f16", "bf16"):
        raise unsupported(f"the format {fp16_format!s:.20} for floats of 16 bits", "use f16 or bf16")
    if isinstance(machine, Mapping):
        raise CslError("the second argument is the machine", "give the parameters as params=")
    machine, root = load_machine(machine), os.path.abspath(path)
    given = _values("params", params, types.INT) | _values("colors", colors, types.COLOR)
    buffers = _pair("buffers", buffers)
    fabric = None if fabric is None else _pair("fabric", fabric)
    offsets = margins(memcpy, buffers)[0] if offsets is None else _pair("offsets", offsets)
    if isinstance(import_paths, str | os.PathLike):
        import_paths = [import_paths]
    folders = [os.path.abspath(each) for each in import_paths]
    build = Build(machine, folders, fabric, offsets, types.NAMED[fp16_format])
    build.watcher = _watcher or build.watcher
    with reporting():
        check_family(machine)
        rectangle = _lay_out(Job(build, root), given)
        _check_fit(build, rectangle, memcpy, buffers)
        return compile_rectangle(build, rectangle, root, given, memcpy)


def compile_rectangle(
    build: Build, rectangle: Rectangle, root: str, given: dict[str, Value], memcpy: bool
) -> Image:
    """Compile the code and the routes that have been laid out. Call it within `reporting`."""
    build.has_memcpy = memcpy
    machine, whole = build.machine, _program(build, rectangle, root, given)
    image = compile_program(whole, _reserving(machine, memcpy))
    image.machine = machine
    check_image(image)
    return image


def margins(memcpy: bool, buffers: tuple[int, int]) -> tuple[tuple[int, int], tuple[int, int]]:
    """The columns and rows that must stay free before the rectangle, and those behind it."""
    if not memcpy:
        return (0, 0), (0, 0)
    return (BEFORE[0] + buffers[0], BEFORE[1]), (BEHIND[0] + buffers[1], BEHIND[1])


def _values(what: str, numbers: Mapping[str, int] | None, type: types.Type) -> dict[str, Value]:
    if not isinstance(numbers, Mapping | None):
        raise CslError(f"{what} cannot be {quoted(numbers)}", 'give numbers by name, as in {"width": 4}')
    values = {}
    for name, number in (numbers or {}).items():
        if not isinstance(number, int | np.integer):
            raise CslError(f"the parameter {name} cannot be {quoted(number)}", "give a whole number")
        values[name] = Value(type, int(number))
    return values


def _pair(what: str, given: object) -> tuple[int, int]:
    match given:
        case [int() | np.integer() as a, int() | np.integer() as b] if a >= 0 and b >= 0:
            return int(a), int(b)
    raise CslError(f"{what} cannot be {quoted(given)}", "give two whole numbers of 0 or more")


@contextmanager
def reporting() -> Iterator[None]:
    """The evaluator's own limits come before Python's, and the back end's errors take CSL's form."""
    limit, thresholds = sys.getrecursionlimit(), gc.get_threshold()
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    sys.setrecursionlimit(max(limit, _PYTHON_FRAMES))
    try:
        yield
    except RecursionError:
        raise CslError("expressions and calls are nested too deep", "split them up") from None
    except CompileError as error:
        raise CslError(error.rule, error.fix, error.source, details=error.details) from None
    finally:
        sys.setrecursionlimit(limit)
        gc.set_threshold(*thresholds)


def _lay_out(job: Job, given: dict[str, Value]) -> Rectangle:
    module = load_module(job, job.root, given, "", None)
    if (block := module.file.layout) is None:
        raise CslError(f"{module} has no layout block", "compile the file that has it", Source(job.root, 1))
    Frame(job, module, Phase.LAYOUT, block.source).evaluate(block, types.VOID)
    if (rectangle := job.build.rectangle) is None:
        raise CslError("the layout does not call @set_rectangle", "call it first", block.source)
    if len(bare := np.argwhere(rectangle.placement < 0)):
        y, x = bare[0]
        raise CslError(f"PE ({x}, {y}) has no code", "call @set_tile_code for every PE", rectangle.source)
    return rectangle


def _check_fit(build: Build, rectangle: Rectangle, memcpy: bool, buffers: tuple[int, int]) -> None:
    before, behind = margins(memcpy, buffers)
    if any(np.less(build.offsets, before)):
        rule = f"the offsets {build.offsets[0]},{build.offsets[1]} leave no room for memcpy"
        raise CslError(rule, f"give --fabric-offsets={before[0]},{before[1]} or more", rectangle.source)
    width, height = np.sum([build.offsets, (rectangle.width, rectangle.height), behind], axis=0).tolist()
    if build.fabric and any(np.less(build.fabric, (width, height))):
        rule = f"the program does not fit a fabric of {build.fabric[0]} x {build.fabric[1]}"
        raise CslError(rule, f"give --fabric-dims={width},{height} or more", rectangle.source)
    if memcpy:  # the vendor's tools take a fabric that is larger than any wafer
        warn_if_no_margin(rectangle.width, rectangle.height, build.machine, rectangle.source, sum(buffers))


def _program(build: Build, rectangle: Rectangle, root: str, given: dict[str, Value]) -> program.Program:
    routes, placement = rectangle.routes, rectangle.placement.copy()
    whole = program.Program([], placement, [], _TERMS, most_instructions=MAX_INSTRUCTIONS, is_raw=True)
    routed, operations, streams = set(routes.by_color), 0, dict[int, Source]()
    for number, group in enumerate(rectangle.groups()):
        code = group.code
        build.watcher.on_progress("kernels", number, number + 1 + group.later)
        tile = Tile(Path(code.path).stem, code.source, build.machine)
        tile.packing = code.packing
        with _on(group):
            build.steps = 0
            translate_kernel(Job(build, root, tile, group))
            whole.kernels.append(tile.finish(placement.shape, routed, partial(group.spread, placement.shape)))
            placement[group.pes] = number
            for color, config in tile.configs:
                routes.set(color, varying.numbers_of(config), group.pes)
        if (operations := operations + tile.budget.operations) > MAX_INSTRUCTIONS:
            rule = f"the kernels have over {MAX_INSTRUCTIONS:,} instructions in all"
            raise CslError(rule, "let more PEs have the same parameters", code.source)
        streams |= tile.streams
    for name, value in given.items():
        if name.startswith(("MEMCPYH2D_DATA", "MEMCPYD2H_DATA")):  # as the SDK's host runtime finds them
            streams[value.data] = rectangle.source
    on_queues = {int(queue.colors.flat[0]) for kernel in whole.kernels for queue in kernel.queues}
    unrouted = on_queues - routes.by_color.keys()
    whole.streams = {color: source for color, source in streams.items() if color in unrouted}
    for color in on_queues | (build.colors - set(build.machine["host.reserved_colors"])):
        routes.declare(color)
    whole.routings = list(routes.routings(rectangle.source))
    return whole


@contextmanager
def _on(group: Group) -> Iterator[None]:
    try:
        yield
    except CompileError as error:
        (y, x), source = group.pes, group.code.source
        error.source = error.source or source
        error.details.append(source.quote(f"in the code of PE ({x[0]}, {y[0]}), from "))
        raise


def _reserving(machine: Machine, memcpy: bool) -> Machine:
    """Only memcpy reserves anything. Code that picks its microthread as it runs names them all."""
    freed = "host.reserved_microthreads" if memcpy else "host.reserved_"
    free = {key: replace(each, value=[]) for key, each in machine.settings.items() if key.startswith(freed)}
    return replace(machine, settings={**machine.settings, **free})
