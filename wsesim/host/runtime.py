"""The host API. Calls that the Cerebras SDK's `SdkRuntime` has keep its names and argument order."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from wsesim.errors import CallError, InputError, Spelling, quoted
from wsesim.files import PathLike
from wsesim.host.cache.answers import through_cache
from wsesim.host.checkpoint.subject import subject_of
from wsesim.host.commands.direct import DirectDispatcher
from wsesim.host.commands.dispatcher import Dispatcher
from wsesim.host.commands.kinds import Handle
from wsesim.host.commands.queued import QueuedDispatcher
from wsesim.host.commands.timeline import Load
from wsesim.host.copies.arguments import MemcpyDataType, MemcpyOrder, as_array, copy_shape, rectangles
from wsesim.host.copies.regions import Region, variable_on
from wsesim.host.copies.sdk_rules import Loans, warn_if_unfit
from wsesim.host.copies.streams import Stream
from wsesim.host.copies.wavelets import Wavelets
from wsesim.host.interrupts import interrupting_on_sigterm
from wsesim.host.loading import Compilable, image_for, machine_asked_for
from wsesim.host.settings import (
    DEFAULT_CHECKPOINT_SECONDS,
    DEFAULT_MAX_CYCLES,
    OnPrint,
    Progress,
    Settings,
    TracePes,
    traced_pes,
)
from wsesim.host.strips.joining import leave_to_the_first
from wsesim.host.symbols import (
    Arguments,
    arguments_in,
    launch_arguments,
    pes_with_state,
    symbol_id,
    symbol_name,
)
from wsesim.host.windows import Window, check_numbers, check_place, shape_of, strided, window
from wsesim.image.contents import Image
from wsesim.machine import Machine
from wsesim.observe.footprint import footprint
from wsesim.observe.profile import PARTS, Profile

if TYPE_CHECKING:
    from wsesim.host.simulation.base import Simulation
    from wsesim.observe.snapshot import Snapshot

OnLaunch = Callable[["Runtime", str], object]


class Runtime:
    """A layout or an image on a simulated machine.

    The constructor compiles a layout, by default for `wse3`. An image brings its own machine.
    As a context manager it calls `stop` at the end. docs/checkpoints.md explains `checkpoint` and `resume`.
    `program` is the `Program` that made the layout, whose options a checkpoint records.
    `host_bytes` is the memory that the host code will take, for the check that the run fits.
    `on_launch(runtime, name)` is called with each launch paused at its start: see docs/debugging.md.
    `on_print(x, y, cycle, text)` takes the lines that PEs print, in place of standard output.
    With `timed_copies` the host's copies take simulated time: see docs/timing.md.
    The commands of a raw image, such as a CSL program's, wait in a queue: see docs/sdk.md.
    docs/profiling.md explains `profile`, `critical_path`, `trace_pes` and `trace_cycles`.
    """

    def __init__(
        self,
        layout: Compilable | Image,
        machine: str | os.PathLike[str] | Machine | None = None,
        *,
        overrides: Mapping[str, Any] | None = None,
        engine: str = "fast",
        threads: int | None = None,
        max_cycles: int = DEFAULT_MAX_CYCLES,
        progress: Progress | None = None,
        checkpoint: PathLike | None = None,
        checkpoint_every: float = DEFAULT_CHECKPOINT_SECONDS,
        resume: PathLike | None = None,
        host_bytes: int = 0,
        on_launch: OnLaunch | None = None,
        profile: bool = False,
        trace_pes: TracePes = (),
        trace_cycles: tuple[int, int] | None = None,
        program: object = None,
        on_print: OnPrint | None = None,
        timed_copies: bool | None = None,
        critical_path: bool = False,
    ) -> None:
        leave_to_the_first(engine)
        if not isinstance(layout, Compilable | Image):
            raise InputError(
                f"{quoted(layout)} is neither a Layout nor an image",
                "build one with Layout(width, height), and return it",
            )
        self._settings = Settings(
            engine=engine,
            threads=threads,
            max_cycles=max_cycles,
            progress=progress,
            on_print=on_print,
            checkpoint=checkpoint,
            checkpoint_every=checkpoint_every,
            resume=resume,
            host_bytes=host_bytes,
            profile=profile,
            trace_pes=traced_pes(trace_pes, layout.width, layout.height),
            trace_cycles=trace_cycles,
            critical_path=bool(critical_path),
            traces_the_path=isinstance(trace_pes, str),
        )
        if on_launch is not None:
            if not callable(on_launch):
                raise InputError(
                    f"on_launch cannot be {quoted(on_launch)}", "give a function of (runtime, name)"
                )
            self._check_can_pause()
        self._on_launch = on_launch
        if timed_copies is not None:
            overrides = {**(overrides or {}), "host.timed_copies": timed_copies}
        asked = machine_asked_for(layout, machine, overrides)
        self._subject = subject_of(layout, asked, program, resume) if self._settings.is_resumable else None
        self.image = self._subject.image if self._subject else image_for(layout, asked)
        self.machine = self.image.machine
        self._wavelets, self._loans = Wavelets(self.image), Loans()
        self._loaded: Dispatcher | None = None
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        if self._settings.checkpoint is not None:
            self._cleanup.enter_context(interrupting_on_sigterm())
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        with self._cleanup:
            if error is None:
                self.stop()
            elif isinstance(error, KeyboardInterrupt) and self._loaded and not self._loaded.ended:
                self._simulation.save()

    def load(self) -> None:
        """Give the PEs their memory and routes. Any other call does so if need be."""
        _ = self._dispatcher

    def run(self) -> None:
        """Get ready for commands; as `load`, but the tasks that a raw image starts with run too."""
        if isinstance(self._dispatcher, QueuedDispatcher):
            self.task_wait(self._dispatcher.first_tasks)

    def stop(self) -> None:
        """End the run. Raises `Deadlock` if a PE still waits for something. Memory stays readable."""
        self._loans.end()
        self.finish()
        if self._loaded or self.image.is_raw:  # whose first tasks run even without a command
            self._dispatcher.stop()

    def get_id(self, name: str) -> int:
        """The id of a variable or an array. A library's are named like `stencil.halo`."""
        return symbol_id(self.image, name)

    def memcpy_h2d(
        self,
        dest: int | str,
        src: ArrayLike,
        px: int,
        py: int,
        w: int,
        h: int,
        elem_per_pe: int,
        *,
        streaming: bool = False,
        data_type: MemcpyDataType | None = None,
        order: MemcpyOrder = MemcpyOrder.ROW_MAJOR,
        nonblock: bool = False,
    ) -> Handle:
        """Copy h * w * elem_per_pe values to the start of a symbol, given by id or by name.

        With `streaming`, `dest` is a color, on which each PE gets its values as wavelets.
        """
        pes = window(self.image, px, py, w, h)
        load = Load(pes, elem_per_pe, is_inbound=True, is_stream=streaming)
        return self._copy_in(dest, src, pes, load, data_type, order, nonblock)

    def memcpy_h2d_rowbcast(
        self,
        dest: int | str,
        src: ArrayLike,
        px: int,
        py: int,
        w: int,
        h: int,
        elem_per_pe: int,
        *,
        streaming: bool = False,
        data_type: MemcpyDataType | None = None,
        order: MemcpyOrder = MemcpyOrder.ROW_MAJOR,
        nonblock: bool = False,
    ) -> Handle:
        """As `memcpy_h2d`, from h * elem_per_pe values. Each row's go to all of its PEs."""
        pes = window(self.image, px, py, w, h)
        load = Load(window(self.image, px, py, 1, h), elem_per_pe, is_inbound=True, is_stream=streaming)
        return self._copy_in(dest, src, pes, load, data_type, order, nonblock)

    def memcpy_h2d_colbcast(
        self,
        dest: int | str,
        src: ArrayLike,
        px: int,
        py: int,
        w: int,
        h: int,
        elem_per_pe: int,
        *,
        streaming: bool = False,
        data_type: MemcpyDataType | None = None,
        order: MemcpyOrder = MemcpyOrder.ROW_MAJOR,
        nonblock: bool = False,
    ) -> Handle:
        """As `memcpy_h2d`, from w * elem_per_pe values. Each column's go to all of its PEs."""
        pes = window(self.image, px, py, w, h)
        load = Load(window(self.image, px, py, w, 1), elem_per_pe, is_inbound=True, is_stream=streaming)
        return self._copy_in(dest, src, pes, load, data_type, order, nonblock)

    def memcpy_h2d_stride(
        self,
        dest: int | str,
        src: ArrayLike,
        px: int,
        py: int,
        w: int,
        h: int,
        elem_per_pe: int,
        row_stride: int,
        col_stride: int,
        *,
        streaming: bool = False,
        data_type: MemcpyDataType | None = None,
        order: MemcpyOrder = MemcpyOrder.ROW_MAJOR,
        nonblock: bool = False,
    ) -> Handle:
        """As `memcpy_h2d`, to every `row_stride`-th PE of every `col_stride`-th row of the rectangle."""
        pes = strided(window(self.image, px, py, w, h), row_stride, col_stride)
        load = Load(pes, elem_per_pe, is_inbound=True, is_stream=streaming)
        return self._copy_in(dest, src, pes, load, data_type, order, nonblock)

    def memcpy_d2h(
        self,
        dest: np.ndarray,
        src: int | str,
        px: int,
        py: int,
        w: int,
        h: int,
        elem_per_pe: int,
        *,
        streaming: bool = False,
        data_type: MemcpyDataType | None = None,
        order: MemcpyOrder = MemcpyOrder.ROW_MAJOR,
        nonblock: bool = False,
    ) -> Handle:
        """Copy the first elem_per_pe values of a symbol on h * w PEs into `dest`.

        With `streaming`, `src` is a color, from which it takes that many wavelets of each PE.
        """
        if not isinstance(dest, np.ndarray) or not dest.flags.writeable:
            raise CallError(
                "memcpy_d2h needs a writable NumPy array first", "pass np.zeros(...), or use read()"
            )
        pes = window(self.image, px, py, w, h)
        shape = copy_shape(pes, elem_per_pe, dest, data_type, order)
        load = Load(pes, shape[-1], is_inbound=False, is_stream=streaming)
        with self._lending(dest, load, data_type, nonblock):
            if streaming:
                stream = self._wavelets.outbound_stream(src, pes, dest, shape, data_type, order)
                return self._stream([stream], nonblock, load)
            handle = self._dispatcher.copy_out(symbol_name(self.image, src), dest, load, data_type, order)
            return self._returned(handle, nonblock)

    def write(
        self,
        name: str,
        values: ArrayLike,
        px: int = 0,
        py: int = 0,
        w: int | None = None,
        h: int | None = None,
    ) -> None:
        """Fill a symbol with values that broadcast to (h, w, elements). By default, up to the far edges."""
        region, given = self._region(name, px, py, w, h), as_array(values)
        wanted = *shape_of(region.pes), *region.shape()
        if wanted[2:] == (1,) and given.ndim < 3:
            given = given[..., np.newaxis]  # one value for each PE
        try:
            spread = np.broadcast_to(region.elements(given), wanted)
        except ValueError:
            rule = f"values of shape {np.shape(values)} do not broadcast to {wanted}"
            raise CallError(rule, "index them [y, x, element]; memcpy_h2d can fill a part") from None
        self._simulation.write(region, spread.reshape(*wanted[:2], -1))
        self._take_time(region, is_inbound=True)

    def read(
        self, name: str, px: int = 0, py: int = 0, w: int | None = None, h: int | None = None
    ) -> np.ndarray:
        """A copy of a symbol, indexed [y, x, element]. `name` may also be the kernel's attribute itself."""
        region = self._region(name, px, py, w, h)
        values = self._simulation.read(region, region.length())
        self._take_time(region, is_inbound=False)
        return region.numbers(values).reshape(*values.shape[:2], *region.shape())

    def launch(self, name: str, *args: Any, nonblock: bool = False) -> Handle:
        """Run an exported function on every PE that has it, until the wafer is at rest.

        In a raw image it ends when those PEs have released the host.
        """
        arguments = self._arguments(name, args)
        if self._on_launch is None:
            return self._returned(self._dispatcher.launch(name, arguments), nonblock)
        handle = self._dispatcher.start(name, arguments)
        self._on_launch(self, name)
        self.finish()
        self._dispatcher.timeline.end(handle._trip)
        return self._returned(handle, nonblock)

    def call(self, name: str, params: ArrayLike = (), *, nonblock: bool = False) -> Handle:
        """As `launch`, with the bits of each argument in a 32-bit word."""
        return self.launch(name, *arguments_in(self.image, name, params), nonblock=nonblock)

    def start(self, name: str, *args: Any) -> None:
        """Like `launch`, but pause before the first cycle."""
        self._check_can_pause()
        arguments = self._arguments(name, args)
        self._dispatcher.start(name, arguments)

    def run_to_cycle(self, cycle: int) -> bool:
        """Go on with a paused launch, and pause at the start of `cycle`. Returns False if it ended first."""
        self._check_paused()
        if not isinstance(cycle, int | np.integer) or cycle < self.cycles:
            raise CallError(
                f"cannot run to cycle {quoted(cycle)}", f"give a whole number from {self.cycles:,} up"
            )
        self._dispatcher.run_to_cycle(int(cycle))
        return self._dispatcher.is_paused

    def run_to_state(self, state: str, x: int | None = None, y: int | None = None) -> list[tuple[int, int]]:
        """Go on with a paused launch until a PE enters `state`: any PE, or one in column x and row y.

        Returns the (x, y) of all that enter it in that cycle, or an empty list if the launch ended first.
        """
        self._check_paused()
        check_place(self.image, 0 if x is None else x, 0 if y is None else y)
        return self._dispatcher.run_to_state(state, pes_with_state(self.image, state, x, y))

    def finish(self) -> None:
        """Run a paused launch to its end, if there is one."""
        if self._loaded and self._loaded.is_paused:
            self._loaded.finish()

    def inspect(self, x: int, y: int) -> Snapshot:
        """A copy of a PE's variables, queues, routes and threads: at a pause, at rest, or after a failure."""
        check_place(self.image, x, y)
        return self._simulation.snapshot(int(x), int(y))

    def read_symbol(self, x: int, y: int, symbol_name: str, dtype: DTypeLike = "uint8") -> np.ndarray:
        """The bytes of any variable of one PE, as `dtype`. It waits for no command, and takes no time."""
        region = variable_on(self.image, symbol_name, x, y)
        values = self._simulation.read(region, region.length()).reshape(-1)
        if values.nbytes % np.dtype(dtype).itemsize:
            rule = f"'{symbol_name}' has {values.nbytes} bytes, which make no array of {np.dtype(dtype)}"
            raise CallError(rule, "give its type")
        return values.view(dtype)

    def task_wait(self, handle: Handle) -> None:
        """Run until a copy or a launch is through. Raises `Deadlock` if it never can be."""
        self._loans.end()
        self._dispatcher.wait(_checked(handle))

    def is_task_done(self, handle: Handle) -> bool:
        """Whether it is through, once the streams have gone as far as they can."""
        self._loans.end()
        return self._dispatcher.is_done(_checked(handle))

    @property
    def cycles(self) -> int:
        """Cycles simulated so far, with those of launches and of timed copies."""
        return self._simulation.cycles

    @property
    def copy_cycles(self) -> int:
        """Those of `cycles` in which the mesh rested and waited for the host's timed copies."""
        return self._dispatcher.timeline.skipped

    @property
    def kernel_cycles(self) -> int:
        """All the others."""
        return self.cycles - self.copy_cycles

    @property
    def wall_seconds(self) -> float:
        """Host time spent simulating."""
        return self._simulation.wall_seconds

    def counters(self) -> dict[str, np.ndarray]:
        """What each PE has done, as arrays indexed [y, x]."""
        return self._simulation.counters()

    def profile(self) -> Profile:
        """Each PE's cycles so far, by activity, state, source line and time."""
        if not self._settings.is_profiled:
            raise CallError("this run has no profile", f"run it with {Spelling.of('profile', True)}")
        return self._simulation.profile(self.copy_cycles, is_final=self._dispatcher.ended is not None)

    def digest(self) -> str:
        """A hash of every PE's memory and of the cycle in which it finished."""
        return self._simulation.digest()

    def footprint(self) -> list[dict[str, Any]]:
        """What each kernel uses of a PE. Bytes include the runtime's; those of code are an estimate."""
        return footprint(self.image, self.machine)

    @property
    def _dispatcher(self) -> Dispatcher:
        if self._loaded is None:
            simulation = through_cache(self._start, self._settings, (self.image, self.machine), PARTS)
            self._cleanup.callback(simulation.close)
            kind = QueuedDispatcher if self.image.is_raw else DirectDispatcher
            self._loaded = kind(self.image, simulation)
        return self._loaded

    @property
    def _simulation(self) -> Simulation:
        return self._dispatcher.simulation

    def _start(self, settings: Settings) -> Simulation:
        # Imported late, since compiling a layout has no need of the engine.
        from wsesim.host.simulation.base import Simulation
        from wsesim.host.simulation.critical_path import Replayable
        from wsesim.host.simulation.resumable import ResumableSimulation

        if self._subject:
            simulation: Simulation = ResumableSimulation(self._subject, settings)
        else:
            simulation = Simulation(self.image, settings)
        return cast(Simulation, Replayable(simulation, settings)) if settings.critical_path else simulation

    @contextmanager
    def _lending(
        self, array: object, load: Load, data_type: MemcpyDataType | None, nonblock: bool
    ) -> Iterator[None]:
        """Around a copy. One that has a data_type is meant as the SDK's."""
        self._loans.check(array, load.is_inbound, nonblock)
        yield
        if data_type:
            warn_if_unfit(array)
        if nonblock:
            self._loans.lend(array, load.is_inbound)

    def _copy_in(
        self,
        dest: int | str,
        src: ArrayLike,
        pes: Window,
        load: Load,
        data_type: MemcpyDataType | None,
        order: MemcpyOrder,
        nonblock: bool,
    ) -> Handle:
        """The host's array has values for the load's PEs, which are broadcast over `pes`."""
        dest = dest if load.is_stream else symbol_name(self.image, dest)
        values = as_array(src)
        shape = copy_shape(load.pes, load.count, values, data_type, order)
        load = replace(load, count=shape[-1])  # NumPy's small integers would wrap
        values = values.reshape(-1).reshape(shape, order=order.value)
        values = np.broadcast_to(values, (*shape_of(pes), load.count))
        with self._lending(src, load, data_type, nonblock):
            if load.is_stream:
                parts = rectangles(pes, values)
                streams = [self._wavelets.inbound_stream(dest, *part, data_type) for part in parts]
                return self._stream(streams, nonblock, load)
            handle = self._dispatcher.copy_in(str(dest), pes, values, load, data_type)
            return self._returned(handle, nonblock)

    def _stream(self, streams: list[Stream], nonblock: bool, load: Load | None = None) -> Handle:
        return self._returned(self._dispatcher.stream(streams, load), nonblock)

    def _returned(self, handle: Handle, nonblock: bool) -> Handle:
        if not nonblock:
            self.task_wait(handle)
        return handle

    def _region(self, symbol: int | str, px: int, py: int, w: int | None, h: int | None) -> Region:
        name = symbol_name(self.image, symbol)
        check_numbers(px=px, py=py)
        width = self.image.width - int(px) if w is None else w
        height = self.image.height - int(py) if h is None else h
        return self._dispatcher.region(name, window(self.image, px, py, width, height))

    def _take_time(self, region: Region, is_inbound: bool) -> None:
        self.task_wait(self._dispatcher.take_time(Load(region.pes, region.length(), is_inbound)))

    def _arguments(self, name: str, args: tuple[Any, ...]) -> Arguments:
        if self._loaded:
            self._loaded.check_can_run(f"launch '{name}'")
        return launch_arguments(self.image, name, args)

    def _check_can_pause(self) -> None:
        if self._settings.must_stay_resumable:
            fix = f"leave out {Spelling.of('checkpoint')} and {Spelling.of('resume')}"
            raise CallError("a run with checkpoints cannot be paused", fix)

    def _check_paused(self) -> None:
        if not self._dispatcher.is_paused:
            fix = "make a new Runtime" if self._dispatcher.ended else "begin one with runtime.start(name)"
            raise CallError("no launch is paused", fix)


def _checked(handle: Handle) -> Handle:
    if not isinstance(handle, Handle):
        raise CallError(f"{quoted(handle)} is no handle", "give what a copy or a launch has returned")
    return handle
