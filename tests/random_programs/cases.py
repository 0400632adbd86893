"""A seed's program and machine, and everything that a run of them lets the host observe."""

import io
import linecache
import math
import random
import warnings
from contextlib import nullcontext, redirect_stdout
from unittest import mock

import numpy as np

import wsesim
from random_programs.kernels import NO_ROLE, KernelWriter
from random_programs.machines import draw_constants
from random_programs.traffic import Traffic
from wsesim import (
    CycleLimit,
    Deadlock,
    Layout,
    MemcpyDataType,
    Runtime,
    SimulationError,
    Switch,
    load_machine,
    routine,
)

NO_KERNEL = -1


class Case:
    def __init__(self, seed, large=False):
        self.seed, self.is_profiled = seed, seed % 3 == 0
        rng, self._numbers = random.Random(seed), np.random.default_rng(seed)
        streaming = seed % 2 == 1
        # The machine has its own generator, so that a new constant alters no program.
        self.constants = draw_constants(random.Random(f"machine {seed}"), streaming)
        if large:
            width = rng.choice([3, 17, 32, 33, 49, 130])
            height = -(-rng.randint(1024, 1600) // width)
        else:
            width, height = rng.randint(1 + 2 * streaming, 8), rng.randint(1 + streaming, 6)
        self.layout, self.image = Layout(width, height), None
        kernels = rng.randint(1, 3)
        placement = self._numbers.integers(kernels, size=(height, width))
        placement[self._numbers.random(placement.shape) < rng.choice([0, 0.1, 0.3])] = NO_KERNEL
        placement[0, 0] = 0
        self.traffic = Traffic(rng, placement != NO_KERNEL, self.constants, streaming)
        mischief = 0.05 if rng.random() < 0.25 else 0
        names = [f"Kernel{number}" for number in range(kernels)]
        self.source = "\n".join(
            KernelWriter(rng, name, placement == number, self.traffic, mischief).source()
            for number, name in enumerate(names)
        )
        self.launches = [("main", launch) for launch in range(rng.choice([1, 1, 2, 3]))]
        if rng.random() < 0.2:
            self.launches.insert(1, ("idle",))
        self.max_cycles = rng.randint(1, 1500) if rng.random() < 0.1 else 20_000 if large else 40_000

        sides = [self._route(channel, placement != NO_KERNEL) for channel in self.traffic.channels]
        pauses = [routine("pause", cycles) for cycles in (1, 9, 70, rng.randint(100, 500))]
        classes = self._define(f"<random program {seed}>", sides, pauses)
        for number, name in enumerate(names):
            self.layout.place(classes[name](), placement == number)

    def __str__(self):
        shape = f"{self.layout.width} x {self.layout.height} PEs"
        return f"# {shape}, {self.launches}, {self.max_cycles} cycles\n# {self.constants}\n{self.source}"

    def _route(self, channel, has_kernel):
        """Returns rx and tx of each switch position, for the code that sets routes."""
        sides = np.zeros((*has_kernel.shape, 4, 2), int)
        for at, positions in channel.routes.items():
            sides[at][: len(positions)] = positions
        (rx, tx), *further = np.moveaxis(sides, (2, 3), (0, 1))
        switches = [Switch(rx=rx, tx=tx) for rx, tx in further]
        if channel.is_hosts:
            self.layout.stream(channel.color)
            return sides.reshape(*has_kernel.shape, -1)
        swaps = np.zeros((*has_kernel.shape, 2), bool)
        for at, axes in (channel.swaps or {}).items():
            swaps[at] = axes
        halted = has_kernel & channel.late
        self.layout.route(
            channel.color,
            rx,
            tx,
            switches=switches,
            ring=channel.ring,
            pop=channel.pop,
            teardown=halted,
            filter=channel.filter,
            swap_x=swaps[..., 0],
            swap_y=swaps[..., 1],
        )
        if channel.parked_on is not None:
            self.layout.route(channel.parked_on)
        return sides.reshape(*has_kernel.shape, -1)

    def _define(self, file, sides, pauses):
        numbers, shape = self._numbers, self.layout.x.shape
        roles = np.full((len(self.traffic.transfers), *shape), NO_ROLE)
        for grid, transfer in zip(roles, self.traffic.transfers, strict=True):
            for at, role in transfer.roles.items():
                grid[at] = role
        size = (*shape, self.traffic.length)
        reals, wholes = numbers.standard_normal(size, np.float32), numbers.integers(30_000, size=size)
        names = {name: getattr(wsesim, name) for name in wsesim.__all__} | {
            "DATA": {"f32": reals, "f16": reals, "u32": wholes, "i16": wholes},
            "SALT": numbers.integers(1 << 32, size=shape),
            "ROLES": roles,
            "ROUTES": sides,
            "PAUSES": pauses,
            "math": math,
        }
        # The compiler reads source through linecache, as it does for a notebook's cells.
        linecache.cache[file] = (len(self.source), None, self.source.splitlines(keepends=True), file)
        exec(compile(self.source, file, "exec"), names)
        return names

    def _stream(self, runtime):
        """Post the host's streams of one launch. Returns the arrays that they will fill."""
        answers = []
        for transfer in (transfer for transfer in self.traffic.transfers if transfer.kind == "_host"):
            color, words = transfer.channels[0].color, transfer.scripts[0][0].words
            for y, x in transfer.roles:
                answers.append(np.zeros(words, np.uint32))
                place, options = (x, y, 1, 1, words), {"streaming": True, "nonblock": True}
                options["data_type"] = MemcpyDataType.MEMCPY_32BIT
                runtime.memcpy_h2d(color, np.arange(words, dtype=np.uint32) + 0x3F803C00, *place, **options)
                runtime.memcpy_d2h(answers[-1], color, *place, **options)
        return answers

    def run(self, engine, threads=1, printed=None):
        """What the host sees after each launch, and how the run ends."""
        settings = {"overrides": self.constants, "engine": engine, "threads": threads}
        if self.is_profiled:
            settings |= {"profile": True, "trace_pes": [(0, 0)]}
        # Compiling takes longer than simulating.
        # Most seeds keep each statement one operation, so that the engines meet all types on all paths.
        whole = mock.patch(
            "wsesim.frontends.python.translate.vectors.lowering.has_instruction", lambda *_: True
        )
        with warnings.catch_warnings(), whole if self.seed % 8 else nullcontext():
            warnings.filterwarnings("ignore", "(?s).*each element overwrites the last")
            self.image = self.image or self.layout.compile(load_machine("wse3", self.constants))
        runtime = Runtime(self.image, max_cycles=self.max_cycles, **settings)
        seen, printed = {"ending": "finished"}, printed or io.StringIO()

        def look(when):
            found = runtime.counters() | {
                "cycles": runtime.cycles,
                "digest": runtime.digest(),
                "kernel_cycles": runtime.kernel_cycles,
            }
            if self.is_profiled:
                profile = vars(runtime.profile())
                found |= {f"profile.{name}": v for name, v in profile.items() if isinstance(v, np.ndarray)}
            seen.update({f"{name}{when}": value for name, value in found.items()})

        # These programs are too short to be translated to machine code, unless that is forced.
        translation = mock.patch("wsesim.engine.drivers._NATIVE_AFTER", 0 if self.seed % 7 == 0 else 10**9)
        forgetting = mock.patch("wsesim.engine.fast.translations._keep")
        with (
            translation,
            forgetting,
            redirect_stdout(printed),
            warnings.catch_warnings(record=True) as caught,
        ):
            warnings.simplefilter("always")
            try:
                for number, launch in enumerate(self.launches):
                    answers = self._stream(runtime) if launch[0] == "main" else []
                    runtime.launch(*launch)
                    seen[f"streamed in launch {number}"] = str([answer.tolist() for answer in answers])
                    look(f" after launch {number}")
                runtime.stop()
                look("")
            except SimulationError as error:
                seen |= {"ending": type(error).__name__, "message": str(error)}
                if isinstance(error, Deadlock | CycleLimit):  # at a fault, other tiles may be further on
                    look("")
        return seen | {
            "warnings": [str(warning.message) for warning in caught],
            "printed": printed.getvalue(),
        }


def differences(expected, actual):
    found = []
    for name in expected | actual:
        a, b = expected.get(name), actual.get(name)
        if isinstance(a, np.ndarray) and isinstance(b, np.ndarray) and a.shape == b.shape:
            places = map(tuple, np.argwhere(a != b)[:1].tolist())
            found += [f"{name}{list(at)}: {a[at]} != {b[at]}" for at in places]
        elif not np.array_equal(a, b):
            found.append(f"{name}: {a} != {b}")
    return found
