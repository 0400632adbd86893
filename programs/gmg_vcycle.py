"""GLOW (S. Joshi et al.): geometric multigrid for the Poisson problem, wholly on the wafer.

PE (x, y) holds the pencil of cells along z. At level l, the PEs whose x and y are multiples of 2^l
are active, and their pencils have size >> l cells. Every PE walks through every state.
"""

from collections.abc import Iterable
from typing import Any, Literal

from _checks import one_of
from gmg import report
from gmg.wafer import JACOBI, WaferSolver
from wsesim import (
    Layout,
    Result,
    Runtime,
    StateMachine,
    array,
    descriptor,
    export,
    f32,
    i16,
    i32,
    option,
    pe,
    state,
    u16,
    var,
)
from wsesim.lib import Collectives, HaloExchange, Meter, RoutedExchange, Stencil, StoringExchange, routines

# What GLOW's compiled code takes beyond the instructions here. The libraries have routines of their own.
ROUTINES = (
    *("set_up", "update", "next_sweep", "residual", "average"),
    *("expand_z", "interpolate", "correct", "next_level", "norm"),
)
RELAYS = {"cores": HaloExchange, "memory": StoringExchange, "routers": RoutedExchange}
PLACEMENTS = ("glow", "apart", "together")
POINTS, CENTRE = 7, 6  # of the stencil; the centre comes last


class Glow(StateMachine):
    """The states have GLOW's names and numbers."""

    state_task_id = 12

    def __init__(self, layout: Layout, options: "GmgVcycle") -> None:
        size, levels, costs = options.size, options.depth, options.costs
        self.size, self.coarsest, self.max_iterations = size, levels - 1, options.max_iterations
        self.costs = routines(costs, *ROUTINES)
        self.meter = meter = Meter(levels if options.timers else 0)
        timed = *report.PHASES, *report.SMOOTH_PARTS, *report.INTERPOLATION_PARTS
        self.timers = {name: meter.timer(name) for name in timed}
        self.counters = {name: meter.counter(name) for name in report.COUNTERS}
        self.started, self.stopped = array(u16, 3), array(u16, 3)
        self.residuals = array(f32, self.max_iterations)
        self.rho = array(f32, 1)
        self.repeated = array(i16, levels)  # whether a level is in the second call of a W-cycle

        # From here to the stencil's halos, the order decides which arrays clash in the SRAM's banks.
        self.u, self.f = (array(f32, size, align=16) for _ in range(2))
        if options.placement == "apart":
            self.half_row = array(f32, 2)
        self.r, self.au = (array(f32, size) for _ in range(2))
        self.saved_u, self.saved_f = (array(f32, 2 * size - (size >> self.coarsest)) for _ in range(2))
        self.coefficients = array(f32, POINTS * levels)
        if options.placement != "glow":
            # With the stencil's coefficients, it fills two rows of banks.
            self.spacer = array(f32, 1, align=16)
        relay = RELAYS[options.relay]
        self.stencil = Stencil(layout, options.block_cells, exchange=relay, meter=meter, costs=costs)
        self.zeros = array(f32, size)
        self.collectives = Collectives(layout, meter=meter, costs=costs)
        exchange, collectives = self.stencil.exchange, self.collectives
        tasks = [exchange.forwarded, exchange.send, exchange.receive, self.stencil.next_block]
        tasks += [collectives.control, collectives.data, collectives.entry, collectives.lock]
        for number, task in enumerate(tasks, self.state_task_id + 1):
            task.id = number

        self.pre, self.post, self.bottom, self.w_cycle = var(i16), var(i16), var(i16), var(bool)
        self.threshold, self.iterations = var(f32), var(i16)
        self.level, self.sweep = meter.slot, var(i16)
        self.n, self.stride, self.active, self.jacobi = var(i32), var(i16), exchange.active, var(f32)
        self.timing_call = var(bool)  # whether a library's callback is to stop a timer
        self.level_u, self.level_f, self.level_r, self.level_au = (descriptor(f32) for _ in range(4))
        self.level_saved_u, self.level_saved_f, self.level_coefficients = (descriptor(f32) for _ in range(3))

    @export
    def barrier(self) -> None:
        self.goto(self.SYNC)

    @export
    def start_clock(self) -> None:
        pe.timestamp(self.started)
        pe.release_host()

    @export
    def solve(self, pre: i16, post: i16, bottom: i16, w_cycle: bool, threshold: f32) -> None:
        self.pre, self.post, self.bottom, self.w_cycle, self.threshold = pre, post, bottom, w_cycle, threshold
        self.iterations = 0
        self.goto(self.INIT)

    @export
    def stop_clock(self) -> None:
        pe.timestamp(self.stopped)
        pe.release_host()

    def on_transition(self) -> None:
        if self.meter.slots and self.timing_call:
            self.timing_call = False
            if self.state == self.UP_BCAST:
                self.timers["interp_bcast_total"].stop()
            else:
                self.timers["smooth_apply"].stop()

    @state(number=27)
    def SYNC(self) -> None:
        self.collectives.sum_all(self.rho, then=self.EXIT)

    @state
    def INIT(self) -> Any:
        self.level = 0
        self.repeated[:] = 0
        return self.DOWN_INIT

    @state
    def DOWN_INIT(self) -> Any:
        self.set_up(downward=True)
        self.timers["smooth"].start()
        return self.DOWN_SMOOTH_APPLY

    @state
    def DOWN_SMOOTH_APPLY(self) -> None:
        self.start_sweep(then=self.DOWN_SMOOTH_UPDATE)

    @state
    def DOWN_SMOOTH_UPDATE(self) -> Any:
        self.update()
        return self.DOWN_SMOOTH_CHECK

    @state
    def DOWN_SMOOTH_CHECK(self) -> Any:
        if self.sweeps_remain(self.pre):
            return self.DOWN_SMOOTH_APPLY
        self.copy(self.level_saved_u, self.level_u)
        return self.DOWN_RESIDUAL_APPLY

    @state
    def DOWN_RESIDUAL_APPLY(self) -> None:
        self.timers["residual"].start()
        self.apply(then=self.DOWN_RESIDUAL_COMPUTE)

    @state
    def DOWN_RESIDUAL_COMPUTE(self) -> Any:
        pe.spend(self.costs["residual"])
        self.subtract()
        self.timers["residual"].stop()
        return self.DOWN_RESTRICT_REDUCE

    @state
    def DOWN_RESTRICT_REDUCE(self) -> None:
        self.timers["restriction"].start()
        self.collectives.sum_windows(self.level_r, self.stride, then=self.DOWN_RESTRICT_DIV)

    @state
    def DOWN_RESTRICT_DIV(self) -> Any:
        half = self.n // 2
        if (pe.x | pe.y) & (2 * self.stride - 1):
            self.clear(self.f[:half])
        else:
            pe.spend(self.costs["average"])
            self.au[:half] = pe.view(self.r, 0, half, 2) + pe.view(self.r, 1, half, 2)
            self.counters["fadd"].add(half)
            self.au[:half] *= 0.125
            self.counters["fmul"].add(half)
            self.copy(self.f[:half], self.au[:half])
        self.timers["restriction"].stop()
        return self.DOWN_LEVEL_CHECK

    @state
    def DOWN_LEVEL_CHECK(self) -> Any:
        pe.spend(self.costs["next_level"])
        self.level += 1
        if self.level < self.coarsest:
            return self.DOWN_INIT
        return self.COARSE_INIT

    @state
    def COARSE_INIT(self) -> Any:
        self.set_up(downward=True)
        self.timers["smooth"].start()
        return self.COARSE_SMOOTH_APPLY

    @state
    def COARSE_SMOOTH_APPLY(self) -> None:
        self.start_sweep(then=self.COARSE_SMOOTH_UPDATE)

    @state
    def COARSE_SMOOTH_UPDATE(self) -> Any:
        self.update()
        return self.COARSE_SMOOTH_CHECK

    @state
    def COARSE_SMOOTH_CHECK(self) -> Any:
        if self.sweeps_remain(self.bottom):
            return self.COARSE_SMOOTH_APPLY
        if self.repeats():
            self.timers["smooth"].start()
            return self.COARSE_SMOOTH_APPLY
        self.level -= 1
        return self.UP_INIT

    @state
    def UP_INIT(self) -> Any:
        self.set_up(downward=False)
        return self.UP_EXPAND_Z

    @state
    def UP_EXPAND_Z(self) -> Any:
        self.timers["interpolation"].start()
        self.timers["interp_expand_z"].start()
        half = self.n // 2
        pe.spend(self.costs["expand_z"])
        self.r[:half] = self.u[:half]
        pe.view(self.u, 0, half, 2)[:] = self.r[:half]
        pe.view(self.u, 1, half, 2)[:] = self.r[:half]
        self.counters["fmov_mem"].add(3 * half)
        self.timers["interp_expand_z"].stop()
        return self.UP_BCAST

    @state
    def UP_BCAST(self) -> None:
        pe.spend(self.costs["interpolate"])
        self.timers["interp_bcast_total"].start()
        if self.meter.slots:
            self.timing_call = True
        self.collectives.broadcast_windows(self.level_u, self.stride, then=self.UP_INTERP_ADD)

    @state
    def UP_INTERP_ADD(self) -> Any:
        self.timers["interp_add"].start()
        if self.active:
            pe.spend(self.costs["correct"])
            self.level_u += self.level_saved_u
            self.counters["fadd"].add(self.n)
        else:
            self.clear(self.level_u)
        self.timers["interp_add"].stop()
        self.timers["interpolation"].stop()
        self.timers["smooth"].start()
        return self.UP_SMOOTH_APPLY

    @state
    def UP_SMOOTH_APPLY(self) -> None:
        self.start_sweep(then=self.UP_SMOOTH_UPDATE)

    @state
    def UP_SMOOTH_UPDATE(self) -> Any:
        self.update()
        return self.UP_SMOOTH_CHECK

    @state
    def UP_SMOOTH_CHECK(self) -> Any:
        if self.sweeps_remain(self.post):
            return self.UP_SMOOTH_APPLY
        return self.UP_LEVEL_CHECK

    @state
    def UP_LEVEL_CHECK(self) -> Any:
        pe.spend(self.costs["next_level"])
        if self.level == 0:
            return self.RESIDUAL_AFTER_V_CYCLE_APPLY
        if self.repeats():
            self.timers["smooth"].start()
            return self.DOWN_SMOOTH_APPLY
        self.level -= 1
        return self.UP_INIT

    @state(number=25)
    def RESIDUAL_AFTER_V_CYCLE_APPLY(self) -> None:
        self.timers["convergence"].start()
        self.meter.counting = False
        self.set_up(downward=False)
        self.apply(then=self.RESIDUAL_AFTER_V_CYCLE_COMPUTE)

    @state(number=26)
    def RESIDUAL_AFTER_V_CYCLE_COMPUTE(self) -> Any:
        self.subtract()
        return self.CALC_RHO

    @state(number=24)
    def CALC_RHO(self) -> None:
        pe.spend(self.costs["norm"])
        largest = 0.0
        for z in range(self.size):
            largest = max(largest, abs(self.r[z]))
        self.rho[0] = largest
        self.collectives.max_all(self.rho, then=self.CONV_CHECK)

    @state(number=23)
    def CONV_CHECK(self) -> Any:
        self.residuals[self.iterations] = self.rho[0]
        self.iterations += 1
        self.meter.counting = True
        self.timers["convergence"].stop()
        if self.rho[0] <= self.threshold or self.iterations == self.max_iterations:
            return self.EXIT
        return self.INIT

    @state(number=22)
    def EXIT(self) -> None:
        pe.release_host()

    def set_up(self, downward: Any) -> None:
        self.timers["setup"].start()
        pe.spend(self.costs["set_up"])
        level = self.level
        self.n = n = self.size >> level
        self.stride = stride = 1 << level
        self.stencil.set_stride(stride)
        self.set_coefficients(level, weight=f32(n * n))
        offset = 0
        for _ in range(level):
            offset = self.size + (offset >> 1)
        self.level_u, self.level_f = self.u[:n], self.f[:n]
        self.level_r, self.level_au = self.r[:n], self.au[:n]
        self.level_saved_u = pe.view(self.saved_u, offset, n)
        self.level_saved_f = pe.view(self.saved_f, offset, n)
        if downward and level:
            self.clear(self.level_u)
        if not downward or (level == 0 and self.iterations):
            self.copy(self.level_f, self.level_saved_f)
        if downward:
            self.copy(self.level_saved_f, self.level_f)
        self.clear(self.level_r)
        self.timers["setup"].stop()

    def set_coefficients(self, level: i16, weight: f32) -> None:
        """A neighbour's weight is 1 / h^2."""
        coefficients = pe.view(self.coefficients, POINTS * level, POINTS)
        self.level_coefficients = coefficients
        coefficients[:CENTRE] = weight
        coefficients[CENTRE] = -6.0 * weight
        self.jacobi = JACOBI / weight

    def start_sweep(self, then: Any) -> None:
        self.timers["smooth_apply"].start()
        if self.meter.slots:
            self.timing_call = True
        self.apply(then)

    def apply(self, then: Any) -> None:
        self.stencil.apply(self.level_au, self.level_u, self.level_coefficients, then)

    def update(self) -> None:
        self.timers["smooth_update"].start()
        if self.active:
            pe.spend(self.costs["update"])
            self.subtract()
            self.level_u += self.jacobi * self.level_r
            self.counters["fmac"].add(self.n)
        else:
            self.clear(self.level_u)
        self.timers["smooth_update"].stop()

    def subtract(self) -> None:
        if self.active:
            self.level_r[:] = self.level_f - self.level_au
            self.counters["fsub"].add(self.n)
        else:
            self.clear(self.level_r)

    def sweeps_remain(self, sweeps: i16) -> bool:
        pe.spend(self.costs["next_sweep"])
        self.sweep += 1
        if self.sweep < sweeps:
            return True
        self.sweep = 0
        self.timers["smooth"].stop()
        return False

    def repeats(self) -> bool:
        """Whether the call of this level that has just ended is the first of a W-cycle's two."""
        if self.w_cycle:
            self.repeated[self.level] ^= 1
        return self.repeated[self.level]

    def copy(self, to: Any, source: Any) -> None:
        to[:] = source
        self.counters["fmov_mem"].add(len(to))

    def clear(self, part: Any) -> None:
        part[:] = self.zeros[: len(part)]
        self.counters["fmov_zero"].add(len(part))


class GmgVcycle(WaferSolver):
    """GLOW's multigrid solver for the Poisson problem, on size x size PEs."""

    timers: bool = option(True, "run the timers and the operation counters")
    relay: Literal["cores", "memory", "routers"] = option("cores", "what passes a halo on between active PEs")
    placement: Literal["glow", "apart", "together"] = option("glow", "how the arrays lie in the SRAM's banks")

    def __post_init__(self) -> None:
        super().__post_init__()
        one_of(self.relay, "the relay", tuple(RELAYS))
        one_of(self.placement, "the placement", PLACEMENTS)

    def layout(self) -> Layout:
        layout = Layout(self.size, self.size)
        self._kernel = Glow(layout, self)
        layout.place(self._kernel)
        return layout

    def host(self, runtime: Runtime) -> dict[str, Any]:
        runtime.load()
        f = self.right_hand_side()
        runtime.write("f", f.transpose(1, 0, 2))
        threshold = self.threshold(f)
        del f  # half a gigabyte at 512^3
        runtime.launch("barrier")
        arguments = self.pre, self.post, self.bottom, self.cycle == "w"
        outcome = self.timed_solve(runtime, threshold, *arguments)
        totals = self._kernel.meter.read(runtime)
        levels = report.level_rows(totals, self.size, self.depth, outcome["iterations"]) if totals else []
        return outcome | {"levels": levels} | self.solution(runtime.read("u").transpose(1, 0, 2))

    def show(self, result: Result) -> Iterable[Any]:
        return report.show(result.program, result.constants["clock_mhz"])
