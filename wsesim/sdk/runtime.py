"""`SdkRuntime`: the SDK's face of a `Runtime`. Its copies move bits, one element to each 32-bit slot."""

from __future__ import annotations

import atexit
import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from wsesim.errors import CallError, Source, quoted, suggest, warn
from wsesim.files import PathLike
from wsesim.host.cache.answers import ANSWERS
from wsesim.host.commands.kinds import Handle
from wsesim.host.copies.arguments import MemcpyDataType, MemcpyOrder
from wsesim.host.copies.sdk_rules import unfit_for_slots
from wsesim.host.runtime import Runtime
from wsesim.host.symbols import symbol_name
from wsesim.host.windows import check_numbers, strided, window
from wsesim.image.archive import write_arrays
from wsesim.image.contents import Image
from wsesim.machine.mesh import CONSTANTS
from wsesim.observe.tables import profile_parts
from wsesim.outputs import ARRAYS_MARK, Kind, unmarked_arrays
from wsesim.runs.api import result_of
from wsesim.sdk.artifacts import Description, read_artifacts
from wsesim.sdk.log import Log
from wsesim.sdk.platforms import SdkExecutionPlatform
from wsesim.sdk.port_maps import MappedTensor
from wsesim.sdk.ports import Ports
from wsesim.sdk.session import Run, Session

Task = Handle

LATEST: dict[Path, SdkRuntime] = {}  # by the folder of its program, for `debug_util`

_COPY_OPTIONS = {
    "streaming": False,
    "data_type": MemcpyDataType.MEMCPY_32BIT,
    "order": MemcpyOrder.ROW_MAJOR,
    "nonblock": False,
}
_BUFFER_WORDS = 46 * 1024 // 4  # in a PE of --width-west-buf, by the SDK's manual
_CORE = Kind("a core that wsesim dumped", lambda path: unmarked_arrays(path) is None)


class SdkRuntime:
    """Runs what `cslc` or an `SdkLayout` left in a folder, with the options of `wsesim sdk`.

    Keywords that only tune the vendor's simulator, such as `simfab_numthreads`, are ignored.
    """

    _logs = Path()  # the folder for sim.log and its like

    def __init__(
        self,
        bindir: PathLike,
        platform: SdkExecutionPlatform | None = None,
        *,
        cmaddr: str | None = None,
        suppress_simfab_trace: bool = False,
        **ignored: Any,
    ) -> None:
        if not isinstance(bindir, str | os.PathLike):
            fix = "give the folder that cslc wrote; many scripts take it as --name"
            raise CallError(f"the program's folder cannot be {quoted(bindir)}", fix)
        if isinstance(platform, SdkExecutionPlatform):
            cmaddr = cmaddr or platform.cmaddr
            suppress_simfab_trace = suppress_simfab_trace or platform.config.suppress_trace
        elif platform is not None:
            fix = "get one with get_platform, or give cmaddr by name"
            raise CallError(f"{quoted(platform)} is no platform", fix)
        if cmaddr:
            print(f"wsesim: this run is simulated, and {cmaddr} is not contacted", file=sys.stderr)
        self._folder = Path(bindir).resolve()
        self._session = session = Session.current()
        image, self._description = read_artifacts(bindir)
        for name, value in session.params.items():
            if self._description.params.get(name) != value:
                rule = f"the program in {os.fspath(bindir)} was not compiled with this point's {name}"
                raise CallError(rule, f"let the command call cslc, or write {{{name}}} in it")
        self._number = session.begin_run()
        self._log = Log(self._logs, session.shows_prints)
        self._runtime = Runtime(
            image,
            session.machine_for(image.machine),
            overrides=_host_constants(self._description, image) | session.overrides,
            on_print=self._log,
            **session.settings_of(self._number),
        )
        self._ports = Ports(self._description.ports, self._runtime.image)
        self._makes_traces = not (suppress_simfab_trace or os.environ.get("CSL_SUPPRESS_SIMFAB_TRACE"))
        self._arrays: dict[str, np.ndarray] = {}  # the latest copy from each symbol, for --save
        self._is_loaded = self._is_running = self._is_stopped = False

    def load(self) -> None:
        if not self._is_loaded:
            if answers := self._session.offered_answers():
                ANSWERS.set(answers)
                atexit.register(self._session.leave_answers, self._number, answers)
            self._runtime.load()
            self._log.begin(goes_on=self._runtime._settings.resume is not None)
            if self._makes_traces:
                with suppress(OSError):
                    os.mkdir(self._logs / "simfab_traces")  # it stays empty, but scripts move it
            if self._runtime._settings.checkpoint is not None:
                self._runtime.__enter__()
                atexit.register(self._save_if_interrupted)
            self._is_loaded, LATEST[self._folder] = True, self

    def run(self) -> None:
        self.load()
        self._is_running = True
        self._runtime.run()

    def stop(self) -> None:
        """Wait for all commands, and end the run."""
        if self._is_stopped:
            return
        self._check_running("stop")
        runtime, self._is_stopped = self._runtime, True
        atexit.unregister(self._save_if_interrupted)
        if runtime._dispatcher.ended:  # by a failure, which has been raised
            return
        if not self._description.memcpy:  # then no launch says when the PEs are done
            runtime._dispatcher.wait_for_rest()
        runtime.__exit__(None, None, None)
        self._log.end(runtime)
        if self._session.folder:
            self._hand_over_result()

    def _hand_over_result(self) -> None:
        """To `wsesim sdk`, or to the sweep."""
        session = self._session
        digest = self._runtime.digest() if session.wants_results else ""  # it reads all of the SRAM
        fields = {"name": self._folder.name, "bundled": False, "program": {}, "arrays": self._arrays}
        result = result_of(self._runtime, digest, fields | {"options": self._description.params})
        parts = profile_parts(result.profile) if result.profile else []
        session.leave(self._number, Run(json.loads(result.to_json()), str(result), parts))
        writers = {"save": result.save, "report": result.write_report, "trace": result.write_trace}
        for name, path in session.outputs.items():
            writers[name](path)

    def get_id(self, symbol: str) -> int:
        kernels = self._runtime.image.kernels
        names = {name for kernel in kernels for name in (*kernel.pointers, *kernel.exports)}
        if not isinstance(symbol, str) or symbol not in names:
            fix = suggest(str(symbol), names) if names else "export it with @export_symbol"
            raise CallError(f"no PE exports {quoted(symbol)}", fix)
        return self._runtime.get_id(symbol)

    def memcpy_h2d(
        self, dest: int, src: np.ndarray, px: int, py: int, w: int, h: int, elem_per_pe: int, **options: Any
    ) -> Task:
        options = self._copy_options(options, px, py, w, h, elem_per_pe)
        options |= _own_order(src)
        slots = _slots(src, h * w * elem_per_pe)
        return self._runtime.memcpy_h2d(dest, slots, px, py, w, h, elem_per_pe, **options)

    def memcpy_d2h(
        self, dest: np.ndarray, src: int, px: int, py: int, w: int, h: int, elem_per_pe: int, **options: Any
    ) -> Task:
        options = self._copy_options(options, px, py, w, h, elem_per_pe)
        options |= _own_order(dest)
        slots = _slots(dest, h * w * elem_per_pe)
        task = self._runtime.memcpy_d2h(slots, src, px, py, w, h, elem_per_pe, **options)
        if "save" in self._session.outputs:
            name = f"color_{src}" if options["streaming"] else symbol_name(self._runtime.image, src)
            self._keep_on_arrival(name, dest, task)
        return task

    def memcpy_h2d_rowbcast(
        self, dest: int, src: np.ndarray, px: int, py: int, w: int, h: int, elem_per_pe: int, **options: Any
    ) -> Task:
        options = self._copy_options(options, px, py, w, h, elem_per_pe)
        slots = _slots(src, h * elem_per_pe)
        return self._runtime.memcpy_h2d_rowbcast(dest, slots, px, py, w, h, elem_per_pe, **options)

    def memcpy_h2d_colbcast(
        self, dest: int, src: np.ndarray, px: int, py: int, w: int, h: int, elem_per_pe: int, **options: Any
    ) -> Task:
        options = self._copy_options(options, px, py, w, h, elem_per_pe)
        slots = _slots(src, w * elem_per_pe)
        return self._runtime.memcpy_h2d_colbcast(dest, slots, px, py, w, h, elem_per_pe, **options)

    def memcpy_h2d_stride(
        self,
        dest: int,
        src: np.ndarray,
        px: int,
        py: int,
        w: int,
        h: int,
        elem_per_pe: int,
        row_stride: int,
        col_stride: int,
        **options: Any,
    ) -> Task:
        options = self._copy_options(options, px, py, w, h, elem_per_pe)
        image, strides = self._runtime.image, (row_stride, col_stride)
        pes = image.placement[strided(window(image, px, py, w, h), *strides)].size
        slots = _slots(src, pes * elem_per_pe)
        return self._runtime.memcpy_h2d_stride(dest, slots, px, py, w, h, elem_per_pe, *strides, **options)

    def launch(self, symbol: str, *args: Any, nonblock: bool = False) -> Task:
        self._check_running("launch")
        return self._runtime.launch(symbol, *args, nonblock=nonblock)

    def call(self, symbol: str, params: Any = (), *, nonblock: bool = False) -> Task:
        self._check_running("launch")
        return self._runtime.call(symbol, params, nonblock=nonblock)

    def send(
        self, port: str | int, src: np.ndarray, n_wavelets: int | None = None, *, nonblock: bool = False
    ) -> Task:
        self._check_running("send")
        return self._runtime._stream([self._ports.inbound(port, src, n_wavelets)], nonblock)

    def receive(self, port: str | int, dest: np.ndarray, n_wavelets: int, *, nonblock: bool = False) -> Task:
        self._check_running("receive")
        task = self._runtime._stream([self._ports.outbound(port, dest, n_wavelets)], nonblock)
        if "save" in self._session.outputs:
            self._keep_on_arrival(self._ports.name(port), dest, task)
        return task

    def receive_tofile(self, *_: Any, **__: Any) -> Task:
        rule = "wsesim does not support receive_tofile, since the file's format is not public"
        raise CallError(rule, "use receive, and write the array")

    def get_port_id(self, port_name: str) -> int:
        return self._ports.id(port_name)

    def report_port_infos(self) -> None:
        for name, port in self._description.ports.items():
            print(f"{name}: color {port.color}, PE ({port.x}, {port.y})")

    def task_wait(self, task_handle: Task) -> None:
        self._runtime.task_wait(task_handle)

    def is_task_done(self, task_handle: Task) -> bool:
        return self._runtime.is_task_done(task_handle)

    def coord_logical_to_physical(self, logical_coords: tuple[int, int]) -> tuple[int, int]:
        (x, y), (left, top) = logical_coords, self._description.offsets
        return left + x, top + y

    def read_symbol(self, x: int, y: int, symbol_name: str, dtype: DTypeLike = "uint8") -> np.ndarray:
        return self._runtime.read_symbol(x, y, symbol_name, dtype)

    def dump_core(self, corefile: PathLike) -> None:
        """Write an .npz file that has each PE's variables, under names like `3,0/total`."""
        image = self._runtime.image
        _CORE.check(corefile)
        arrays = (
            (f"{x},{y}/{name}", self.read_symbol(x, y, name, symbol.dtype))
            for (y, x), number in np.ndenumerate(image.placement)
            for name, symbol in (image.kernels[number].symbols.items() if number >= 0 else ())
        )
        write_arrays(corefile, arrays, ARRAYS_MARK)

    def _keep_on_arrival(self, name: str, array: np.ndarray, task: Task) -> None:
        """For `--save`. By the end of the run, the host code may have changed or reused its array."""
        (command,) = task._commands
        deliver = command.deliver

        def deliver_and_keep() -> None:
            deliver()
            self._arrays[name] = np.array(array)

        if command.is_done:
            self._arrays[name] = np.array(array)
        else:
            command.deliver = deliver_and_keep  # type: ignore[method-assign]

    def _save_if_interrupted(self) -> None:
        """A script has no `with` block, in which an interrupt of the host code would save the run."""
        if isinstance(error := getattr(sys, "last_value", None), KeyboardInterrupt):
            self._runtime.__exit__(None, error, None)

    def _copy_options(self, given: dict[str, Any], x: int, y: int, w: int, h: int, count: int) -> Any:
        self._check_running("copy")
        for name, value in given.items():
            if name not in _COPY_OPTIONS:
                raise CallError(f"a copy takes no {name}", suggest(name, _COPY_OPTIONS))
            kind = type(_COPY_OPTIONS[name])
            if kind is not bool and type(value) is not kind:
                rule = f"{name} cannot be {quoted(value)}"
                raise CallError(rule, f"use a member of {kind.__name__}")
        window(self._runtime.image, x, y, w, h)  # which checks them
        check_numbers(elem_per_pe=count)
        return _COPY_OPTIONS | given

    def _check_running(self, what: str) -> None:
        if self._is_stopped:
            raise CallError(f"cannot {what} after stop()", "make a new SdkRuntime")
        if not self._is_running:
            raise CallError(f"cannot {what} before run()", "call load() and run() first")
        if what in ("copy", "launch") and not self._description.memcpy:
            rule = f"cannot {what}, since the program was compiled without memcpy"
            raise CallError(rule, "give cslc --memcpy")


def _host_constants(description: Description, image: Image) -> dict[str, Any]:
    """What `cslc` was told. Only memcpy's copies are timed, since nothing is published of a port's."""
    if not description.memcpy:
        return {}
    constants: dict[str, Any] = {"host.timed_copies": True}
    if description.channels is not None:
        constants["host.channels"] = description.channels
    if description.west_buffers:  # the PEs of a row share them
        key = "host.stream_buffer_words"
        words = description.west_buffers * _BUFFER_WORDS // image.width
        constants[key] = min(image.machine[key] + words, CONSTANTS[key].high)
    return constants


def _slots(array: np.ndarray, count: int) -> np.ndarray:
    """A flat view of a host's array as words."""
    if unfit := unfit_for_slots(array):
        raise CallError(*unfit)
    if array.size != count:
        rule = f"the host array has {array.size:,} elements, and h * w * elem_per_pe is {count:,}"
        if not 0 < count < array.size:
            raise CallError(rule, "make the two agree")
        warn(f"{rule}, so the rest is left out", "make the two agree", Source.of_caller())
    return np.asarray(array).reshape(-1)[:count].view(np.uint32)


def _own_order(array: np.ndarray) -> dict[str, MemcpyOrder]:
    return {"order": MemcpyOrder.ROW_MAJOR} if isinstance(array, MappedTensor) else {}
