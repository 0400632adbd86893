"""The host API. Calls that the Cerebras SDK's `SdkRuntime` has keep its names and argument order."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from wsesim.errors import CallError, InputError, Source, Spelling, quoted
from wsesim.files import PathLike
from wsesim.host.cache.answers import through_cache
from wsesim.host.checkpoint.subject import subject_of
from wsesim.host.commands.direct import StreamQueue
from wsesim.host.commands.kinds import Command, Handle, Launch, Streaming
from wsesim.host.commands.pointer_copies import Target
from wsesim.host.commands.queued import CommandQueue
from wsesim.host.commands.timeline import Load, Timeline, Trip
from wsesim.host.copies.arguments import (
    MemcpyDataType,
    MemcpyOrder,
    as_array,
    copy_shape,
    elements_for,
    fill,
    holds_bits,
    of_width,
    rectangles,
    strided,
)
from wsesim.host.copies.pointers import Steps, check_holders, follow, variable_on
from wsesim.host.copies.sdk_rules import Loans, warn_if_converted, warn_if_unfit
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
    Region,
    Window,
    arguments_in,
    check_numbers,
    check_place,
    launch_arguments,
    pes_with_state,
    symbol_id,
    symbol_name,
    window,
)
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
        self._on_launch, self._is_paused = on_launch, False
        self._started: Trip | None = None  # of the latest launch that was paused
        if timed_copies is not None:
            overrides = {**(overrides or {}), "host.timed_copies": timed_copies}
        asked = machine_asked_for(layout, machine, overrides)
        self._subject = subject_of(layout, asked, program, resume) if self._settings.is_resumable else None
        self.image = self._subject.image if self._subject else image_for(layout, asked)
        self.machine = self.image.machine
        self._wavelets = Wavelets(self.image)
        self._loaded: Simulation | None = None
        self._ended: str | None = None
        self._is_running, self._loans = False, Loans()
        self._has_streams = bool(self.image.streams) and not self.image.is_raw  # outside a `CommandQueue`
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        if self._settings.checkpoint is not None:
            self._cleanup.enter_context(interrupting_on_sigterm())
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        with self._cleanup:
            if error is None:
                self.stop()
            elif isinstance(error, KeyboardInterrupt) and self._loaded and not self._ended:
                self._loaded.save()

    @property
    def _simulation(self) -> Simulation:
        if self._loaded is None:
            self._loaded = through_cache(self._start, self._settings, (self.image, self.machine), PARTS)
            self._cleanup.callback(self._loaded.close)
        return self._loaded

    @cached_property
    def _queue(self) -> CommandQueue:
        return CommandQueue(self.image, self._simulation, self._timeline)

    @cached_property
    def _streams(self) -> StreamQueue:
        return StreamQueue(self.image, self._simulation)

    @cached_property
    def _timeline(self) -> Timeline:
        return Timeline(self.image, self._simulation)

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

    def load(self) -> None:
        """Give the PEs their memory and routes. Any other call does so if need be."""
        _ = self._simulation

    def run(self) -> None:
        """Get ready for commands; as `load`, but the tasks that a raw image starts with run too."""
        self.load()
        if self.image.is_raw:
            self.task_wait(Handle((self._queue.start,)))

    def stop(self) -> None:
        """End the run. Raises `Deadlock` if a PE still waits for something. Memory stays readable."""
        self._loans.end()
        self.finish()
        if (self.image.is_raw or (self._has_streams and self._loaded)) and not self._ended:
            with self._running():
                (self._queue if self.image.is_raw else self._streams).wait_for_all()
        if self._loaded and not self._ended:
            if self._is_at_rest:
                self._timeline.finish()
            self._ended = "the runtime has been stopped"
            self._loaded.stop()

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
        load = Load((pes[0], slice(px, px + 1)), elem_per_pe, is_inbound=True, is_stream=streaming)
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
        load = Load((slice(py, py + 1), pes[1]), elem_per_pe, is_inbound=True, is_stream=streaming)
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
        pes = window(self.image, px, py, w, h)
        load = Load(strided(pes, row_stride, col_stride), elem_per_pe, is_inbound=True, is_stream=streaming)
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
        shape = copy_shape(h, w, elem_per_pe, dest, data_type, order)
        load = Load(pes, elem_per_pe, is_inbound=False, is_stream=streaming)
        with self._lending(dest, load, data_type, nonblock):
            if streaming:
                stream = self._wavelets.outbound_stream(src, pes, dest, shape, data_type, order)
                return self._post([stream], nonblock, load)
            if self.image.is_raw:
                copy = self._target(src, pes, data_type).copy_out(dest, shape, order)
                return self._submit(copy, nonblock, self._trip(load))
            region = of_width(self._region(src, px, py, w, h), data_type)
            values = self._simulation.read(region, region.checked(elem_per_pe))
            is_bits = holds_bits(dest, data_type)
            values = values.view(f"u{region.dtype.itemsize}") if is_bits else region.numbers(values)
            if data_type and not is_bits:
                warn_if_converted(dest, region.dtype, False, Source.of_caller())
            fill(dest, values, order, f"'{region.name}'")
            return self._take_time(load, nonblock)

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
        wanted = region.height, region.width, *region.shape()
        if wanted[2:] == (1,) and given.ndim < 3:
            given = given[..., np.newaxis]  # one value for each PE
        try:
            spread = np.broadcast_to(region.converted(given), wanted)
        except ValueError:
            rule = f"values of shape {np.shape(values)} do not broadcast to {wanted}"
            raise CallError(rule, "index them [y, x, element]; memcpy_h2d can fill a part") from None
        self._simulation.write(region, spread.reshape(*wanted[:2], -1))
        self._take_time(_load_of(region, is_inbound=True))

    def read(
        self, name: str, px: int = 0, py: int = 0, w: int | None = None, h: int | None = None
    ) -> np.ndarray:
        """A copy of a symbol, indexed [y, x, element]. `name` may also be the kernel's attribute itself."""
        region = self._region(name, px, py, w, h)
        values = self._simulation.read(region, region.whole_length())
        self._take_time(_load_of(region, is_inbound=False))
        return region.numbers(values).reshape(*values.shape[:2], *region.shape())

    def launch(self, name: str, *args: Any, nonblock: bool = False) -> Handle:
        """Run an exported function on every PE that has it, until the wafer is at rest.

        In a raw image it ends when those PEs have released the host.
        """
        if self._on_launch is None:
            self._check_can_run(f"launch '{name}'")
            arguments = launch_arguments(self.image, name, args)
            if self.image.is_raw:
                return self._submit(Launch(self.image, name, arguments), nonblock, self._trip())
            trip = self._begin_launch(name, arguments)
            with self._running() as simulation:
                simulation.launch(name, arguments)
            self._drain()
            self._timeline.end(trip)
        else:
            self.start(name, *args)
            trip = self._started
            self._on_launch(self, name)
            self.finish()
            self._timeline.end(trip)
        return self._handle(Handle(_trip=trip), nonblock)

    def call(self, name: str, params: ArrayLike = (), *, nonblock: bool = False) -> Handle:
        """As `launch`, with the bits of each argument in a 32-bit word."""
        return self.launch(name, *arguments_in(self.image, name, params), nonblock=nonblock)

    def start(self, name: str, *args: Any) -> None:
        """Like `launch`, but pause before the first cycle."""
        self._check_can_pause()
        self._check_can_run(f"launch '{name}'")
        arguments = launch_arguments(self.image, name, args)
        if self.image.is_raw:
            with self._running():
                self._queue.wait_for_all()
        self._started = self._begin_launch(name, arguments)
        if self.image.is_raw:
            self._queue.add_started(Launch(self.image, name, arguments))
        self._simulation.start(name, arguments)
        self._is_paused = True

    def run_to_cycle(self, cycle: int) -> bool:
        """Go on with a paused launch, and pause at the start of `cycle`. Returns False if it ended first."""
        self._check_paused()
        if not isinstance(cycle, int | np.integer) or cycle < self.cycles:
            raise CallError(
                f"cannot run to cycle {quoted(cycle)}", f"give a whole number from {self.cycles:,} up"
            )
        with self._running() as simulation:
            self._is_paused = simulation.run_to_cycle(int(cycle))
            if self.image.is_raw and not self._is_paused:
                self._queue.wait_for_all()
        self._drain()
        return self._is_paused

    def run_to_state(self, state: str, x: int | None = None, y: int | None = None) -> list[tuple[int, int]]:
        """Go on with a paused launch until a PE enters `state`: any PE, or one in column x and row y.

        Returns the (x, y) of all that enter it in that cycle, or an empty list if the launch ended first.
        """
        self._check_paused()
        check_place(self.image, 0 if x is None else x, 0 if y is None else y)
        chosen = pes_with_state(self.image, state, x, y)
        with self._running() as simulation:
            pes = simulation.run_to_state(state, chosen)
        self._is_paused = bool(pes)
        self._drain()
        return pes

    def finish(self) -> None:
        """Run a paused launch to its end, if there is one."""
        if self._is_paused:
            with self._running() as simulation:
                if self.image.is_raw:
                    self._queue.wait_for_all()
                else:
                    simulation.finish()
            self._drain()

    def inspect(self, x: int, y: int) -> Snapshot:
        """A copy of a PE's variables, queues, routes and threads: at a pause, at rest, or after a failure."""
        check_place(self.image, x, y)
        return self._simulation.snapshot(int(x), int(y))

    def read_symbol(self, x: int, y: int, symbol_name: str, dtype: DTypeLike = "uint8") -> np.ndarray:
        """The bytes of any variable of one PE, as `dtype`. It waits for no command, and takes no time."""
        region = variable_on(self.image, symbol_name, x, y)
        values = self._simulation.read(region, region.length).reshape(-1)
        if values.nbytes % np.dtype(dtype).itemsize:
            rule = f"'{symbol_name}' has {values.nbytes} bytes, which make no array of {np.dtype(dtype)}"
            raise CallError(rule, "give its type")
        return values.view(dtype)

    def task_wait(self, handle: Handle) -> None:
        """Run until a copy or a launch is through. Raises `Deadlock` if it never can be."""
        self._loans.end()
        for command in handle._commands:
            if not command.is_done:
                self._check_can_run("wait")
                with self._running():
                    (self._queue if self.image.is_raw else self._streams).wait(command)
        self._await(handle._trip)

    def is_task_done(self, handle: Handle) -> bool:
        """Whether it is through, once the streams have gone as far as they can."""
        self._loans.end()
        self._drain()
        for command in handle._commands if self.image.is_raw else ():
            if not (command.is_done or self._ended or self._is_paused):
                with self._running():
                    self._queue.poll(command)
        if is_done := all(command.is_done for command in handle._commands):
            self._await(handle._trip)
        return is_done

    @property
    def cycles(self) -> int:
        """Cycles simulated so far, with those of launches and of timed copies."""
        return self._simulation.cycles

    @property
    def copy_cycles(self) -> int:
        """Those of `cycles` in which the mesh rested and waited for the host's timed copies."""
        return self._timeline.skipped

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
        return self._simulation.profile(self.copy_cycles, is_final=self._ended is not None)

    def digest(self) -> str:
        """A hash of every PE's memory and of the cycle in which it finished."""
        return self._simulation.digest()

    def footprint(self) -> list[dict[str, Any]]:
        """What each kernel uses of a PE. Bytes include the runtime's; those of code are an estimate."""
        return footprint(self.image, self.machine)

    @contextmanager
    def _running(self) -> Iterator[Simulation]:
        simulation, was_paused, self._is_paused = self._simulation, self._is_paused, False
        was_running, self._is_running = self._is_running, True
        try:
            yield simulation
        except BaseException as error:  # also Ctrl-C, and whatever `progress` raises
            is_between_rounds = self.image.is_raw and not (self._queue.is_running or was_paused)
            if not (is_between_rounds and isinstance(error, CallError)):  # a copy that was refused
                self._ended = "an earlier launch did not finish"
            if isinstance(error, KeyboardInterrupt):  # unless it has been cut short, or has saved already
                simulation.save()
            raise
        finally:
            self._is_running = was_running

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
        """The host's array has values for the load's PEs, which are strided or else broadcast over `pes`."""
        dest = dest if load.is_stream else symbol_name(self.image, dest)
        steps = load.pes[0].step or 1, load.pes[1].step or 1
        values, (height, width) = as_array(src), self.image.placement[load.pes].shape
        shape = copy_shape(height, width, load.count, values, data_type, order)
        values = values.reshape(-1).reshape(shape, order=order.value)
        if steps == (1, 1):
            values = np.broadcast_to(values, (*self.image.placement[pes].shape, load.count))
        with self._lending(src, load, data_type, nonblock):
            if load.is_stream:
                parts = rectangles(pes, steps, values)
                streams = [self._wavelets.inbound_stream(dest, *part, data_type) for part in parts]
                return self._post(streams, nonblock, load)
            if self.image.is_raw:
                copy = self._target(dest, pes, data_type, steps).copy_in(values, steps)
                return self._submit(copy, nonblock, self._trip(load))
            if steps == (1, 1):
                region = self._region(dest, pes[1].start, pes[0].start, values.shape[1], values.shape[0])
                self._simulation.write(region, elements_for(region, values, data_type))
            else:
                copy = self._target(dest, pes, data_type, steps).copy_in(values, steps)
                self._drain(copy)
                copy.serve(self._simulation, copy.waiting)
            return self._take_time(load, nonblock)

    def _post(self, streams: list[Stream], nonblock: bool, load: Load | None = None) -> Handle:
        """The parts of one copy. Without a `load` it goes to a port, and keeps no order with commands."""
        self._check_can_run("stream")
        commands = tuple(Streaming(self.image, stream, is_ordered=load is not None) for stream in streams)
        trip = (self._trip(load) if load else None) if self.image.is_raw else self._begin(load)
        for command in commands:
            if self.image.is_raw:
                self._submit(command, True, trip)
            else:
                self._streams.add(command)
        return self._handle(Handle(commands, trip), nonblock)

    def _submit(self, command: Command, nonblock: bool, trip: Trip | None = None) -> Handle:
        """Memory can also be read and written at a pause, from a callback, and after the end."""
        if self._is_paused or self._ended or self._queue.is_running:
            command.waiting = ~command.serve(self._simulation, command.waiting)
            command.deliver()
            return Handle((command,))
        command.trip = trip
        with self._running():
            self._queue.add(command)
        return self._handle(Handle((command,), trip), nonblock)

    def _handle(self, handle: Handle, nonblock: bool) -> Handle:
        if not nonblock:
            self.task_wait(handle)
        return handle

    @property
    def _is_at_rest(self) -> bool:
        """Between two commands."""
        return not self.image.is_raw or self._queue.is_at_rest

    @property
    def _keeps_time(self) -> bool:
        """A look at memory takes none at a pause, from a callback, or after the end."""
        return not (self._is_paused or self._ended or self._is_running)

    def _trip(self, load: Load | None = None) -> Trip | None:
        return self._timeline.send(load) if self._keeps_time else None

    def _begin(self, load: Load | None = None) -> Trip | None:
        """Bring the clock to the start of a command that does not go through the queue."""
        if self._timeline.is_early(trip := self._trip(load)):
            self._drain()
        self._timeline.begin(trip, self._is_at_rest)
        return trip

    def _take_time(self, load: Load, nonblock: bool = False) -> Handle:
        return self._handle(Handle(_trip=self._begin(load)), nonblock)

    def _await(self, trip: Trip | None) -> None:
        if trip and self._keeps_time:
            self._drain()
            self._timeline.wait(trip, self._is_at_rest)

    def _target(
        self, symbol: int | str, pes: Window, data_type: MemcpyDataType | None, steps: Steps = (1, 1)
    ) -> Target:
        name = symbol_name(self.image, symbol)
        check_holders(self.image, name, pes, steps)
        return Target(self.image, self._simulation, name, pes, data_type)

    def _drain(self, copy: Command | None = None) -> None:
        """Commands take effect in their order, so streams go first."""
        if self._has_streams and not (self._is_paused or self._ended or self._is_running):
            with self._running():
                if copy:
                    self._streams.make_way(copy)
                else:
                    self._streams.drain()

    def _begin_launch(self, name: str, arguments: Arguments) -> Trip | None:
        trip = self._begin()
        if self._has_streams:
            with self._running():
                self._streams.make_way_for_launch(Launch(self.image, name, arguments))
        return trip

    def _check_can_run(self, what: str) -> None:
        if self._ended:
            raise CallError(f"cannot {what}: {self._ended}", "make a new Runtime")
        if self._is_paused:
            raise CallError(f"cannot {what}: another launch is paused", "call runtime.finish() first")

    def _check_can_pause(self) -> None:
        if self._settings.must_stay_resumable:
            fix = f"leave out {Spelling.of('checkpoint')} and {Spelling.of('resume')}"
            raise CallError("a run with checkpoints cannot be paused", fix)

    def _check_paused(self) -> None:
        if not self._is_paused:
            fix = "make a new Runtime" if self._ended else "begin one with runtime.start(name)"
            raise CallError("no launch is paused", fix)

    def _region(self, symbol: int | str, px: int, py: int, w: int | None, h: int | None) -> Region:
        name = symbol_name(self.image, symbol)
        check_numbers(px=px, py=py)
        width = self.image.width - px if w is None else w
        height = self.image.height - py if h is None else h
        pes = window(self.image, px, py, width, height)
        turn = Command(f"copy of '{name}'", pes)
        if not self.image.is_raw:
            self._drain(turn)
            return Region(self.image, name, px, py, width, height)
        check_holders(self.image, name, pes)
        self._submit(turn, nonblock=False)
        return follow(self.image, name, pes, np.ones((height, width), bool), self._simulation.read)


def _load_of(region: Region, is_inbound: bool) -> Load:
    pes = slice(region.y, region.y + region.height), slice(region.x, region.x + region.width)
    return Load(pes, region.whole_length(), is_inbound)
