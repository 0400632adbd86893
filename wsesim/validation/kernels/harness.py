"""What the kernels share: a layout of CSL files, time stamps and test data."""

import json
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wsesim import EAST, NORTH, RAMP, SOUTH, WEST, Machine, Program, Runtime
from wsesim.frontends.csl.compiler import compile_csl
from wsesim.image.contents import Image

_FOLDER = Path(__file__).with_name("csl")
_SIDES = {"RAMP": RAMP, "NORTH": NORTH, "SOUTH": SOUTH, "EAST": EAST, "WEST": WEST}
_FUNCTIONS = ("arm", "align_clocks", "go")


class CslLayout:
    """As the DSL's `Layout`, but it places the files of csl/ and writes the layout block for them."""

    def __init__(self, width: int = 1, height: int = 1) -> None:
        self.width, self.height = width, height
        self.y, self.x = np.indices((height, width))
        self._is_idle = np.ones((height, width), bool)
        self._calls: dict[tuple[str, str], list[int]] = defaultdict(list)  # with the PEs that get each

    def place(self, name: str, where: ArrayLike = True, **parameters: Any) -> "CslLayout":
        """A parameter can be an array with a value for each PE, or a dict of parameters."""
        file = json.dumps((_FOLDER / f"{name}.csl").as_posix(), ensure_ascii=False)
        for pe in self._pes(where):
            fields = ".host = .{ .memcpy_params = memcpy.get_params(x) }, " + self._fields(parameters, pe)
            self._calls["set_tile_code", f"{file}, .{{ {fields} }}"].append(pe)
            self._is_idle.flat[pe] = False
        return self

    def route(self, color: int, rx: ArrayLike, tx: ArrayLike, where: ArrayLike = True) -> None:
        for pe in self._pes(where):
            routes = f".rx = {_sides(self._at(rx, pe))}, .tx = {_sides(self._at(tx, pe))}"
            arguments = f"@get_color({color}), .{{ .routes = .{{ {routes} }} }}"
            self._calls["set_color_config", arguments].append(pe)

    def compile(self, machine: Machine) -> Image:
        self.place("idle", self._is_idle)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "layout.csl")
            path.write_text(self._text(), encoding="utf-8")
            return compile_csl(path, machine)

    def _text(self) -> str:
        width, height = self.width, self.height
        lines = [
            f"const size = .{{ .width = {width}, .height = {height} }};",
            'const memcpy = @import_module("<memcpy/get_params>", size);',
            "layout {",
            f"@set_rectangle({width}, {height});",
            *(f'@export_name("{name}", fn() void);' for name in _FUNCTIONS),
        ]
        for (builtin, arguments), pes in self._calls.items():
            lines.append(f"for ([{len(pes)}]i16 {{ {', '.join(map(str, pes))} }}) |pe| {{")
            lines.append(f"const x = pe % {width}; @{builtin}(x, pe / {width}, {arguments}); }}")
        return "\n".join([*lines, "}"])

    def _pes(self, where: ArrayLike) -> list[int]:
        return np.flatnonzero(np.broadcast_to(where, self.x.shape)).tolist()

    def _at(self, values: Any, pe: int) -> Any:
        return np.broadcast_to(values, self.x.shape).item(pe) if isinstance(values, np.ndarray) else values

    def _fields(self, parameters: dict[str, Any], pe: int) -> str:
        def spelled(value: Any) -> str:
            is_struct = isinstance(value, dict)
            return f".{{ {self._fields(value, pe)} }}" if is_struct else json.dumps(self._at(value, pe))

        return ", ".join(f".{name} = {spelled(value)}" for name, value in parameters.items())


def _sides(mask: int) -> str:
    return f".{{ {', '.join(name for name, side in _SIDES.items() if mask & side)} }}"


class CslProgram(Program):
    def csl_layout(self) -> CslLayout:
        raise NotImplementedError

    def layout_for(self, machine: Machine) -> Image:
        return self.csl_layout().compile(machine)


def stamps(runtime: Runtime, name: str, *region: int) -> np.ndarray:
    """Of all PEs, or of the region x, y, width, height."""
    return runtime.read(name, *region).astype(np.int64) @ (1 << 16 * np.arange(3))


def stamp(runtime: Runtime, name: str, x: int = 0, y: int = 0) -> int:
    return stamps(runtime, name, x, y, 1, 1).item()


def span(runtime: Runtime, x: int = 0, y: int = 0) -> int:
    """The cycles between the two stamps of one PE."""
    return stamp(runtime, "ended", x, y) - stamp(runtime, "began", x, y)


def spans(runtime: Runtime) -> np.ndarray:
    return stamps(runtime, "ended") - stamps(runtime, "began")


def sample(*shape: int, largest: int = 9) -> np.ndarray:
    """Small whole numbers, whose sums are exact in any order and so can be compared exactly."""
    return np.random.default_rng(shape).integers(-largest, largest + 1, shape).astype(float)
