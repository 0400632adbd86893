"""Conjugate gradients for the 7-point Poisson problem A u = b, with a pencil along z on each PE."""

from typing import Any

import numpy as np

from _checks import MAX_SIDE, difference, disagreement, number, require
from wsesim import (
    Layout,
    Program,
    Result,
    Runtime,
    StateMachine,
    array,
    export,
    f32,
    i32,
    option,
    pe,
    state,
    var,
)
from wsesim.lib import AllReduce, Stencil

DEFAULT_LIMIT = 200  # iterations


class Pencil(StateMachine):
    def __init__(self, layout: Layout, depth: int) -> None:
        self.b, self.u, self.r, self.p, self.ap, self.products = (array(f32, depth) for _ in range(6))
        self.weights = array(f32, 7, [-1, -1, -1, -1, -1, -1, 6])
        self.stencil = Stencil(layout, block=min(depth, 128), first_color=layout.channel(8))
        self.all_reduce = AllReduce(layout)
        self.dot = array(f32, 1)
        self.rr, self.goal = var(f32), var(f32)  # r . r, and the value of it at which to stop
        self.iterations, self.limit = var(i32), var(i32)

    @export
    def solve(self, goal: f32, limit: i32) -> None:
        self.goal, self.limit, self.iterations = goal, limit, 0
        self.u[:] = 0.0
        self.r[:] = self.b
        self.start_dot(self.r, self.r, then=self.DIRECTION)

    @state
    def DIRECTION(self) -> None:
        previous, self.rr = self.rr, self.dot[0]
        # All PEs hold the same bits, and so stop together.
        if self.rr <= self.goal or self.iterations == self.limit:
            pe.release_host()
            return
        beta = self.rr / previous if self.iterations else 0.0
        self.p[:] = self.r + beta * self.p
        self.stencil.apply(self.ap, self.p, self.weights, then=self.CURVATURE)

    @state
    def CURVATURE(self) -> None:
        self.start_dot(self.p, self.ap, then=self.STEP)

    @state
    def STEP(self) -> None:
        alpha = self.rr / self.dot[0]
        self.u += alpha * self.p
        self.r -= alpha * self.ap
        self.iterations += 1
        self.start_dot(self.r, self.r, then=self.DIRECTION)

    def start_dot(self, a: Any, b: Any, then: Any) -> None:
        self.products[:] = a * b
        self.dot[0] = 0.0
        total = pe.view(self.dot, 0, len(a), 0)
        total += self.products
        self.all_reduce.start(self.dot, then)


def apply(u: np.ndarray) -> np.ndarray:
    """A u. As in the stencil library, minus the cell itself lies beyond a face."""
    out = 6 * u
    for axis in range(3):
        cells = np.moveaxis(u, axis, 0)
        padded = np.concatenate([-cells[:1], cells, -cells[-1:]])
        out -= np.moveaxis(padded[:-2] + padded[2:], 0, axis)
    return out


def iterate(b: np.ndarray, iterations: int) -> np.ndarray:
    """The same steps in float64."""
    u, r, p = np.zeros(b.shape), b.astype(float), b.astype(float)
    for _ in range(iterations):
        if not (rr := np.vdot(r, r)):
            break
        alpha = rr / np.vdot(p, ap := apply(p))
        u, r = u + alpha * p, r - alpha * ap
        p = r + np.vdot(r, r) / rr * p
    return u


class ConjugateGradients(Program):
    """Conjugate gradients on a grid of width x height x depth cells."""

    width: int = option(8, "columns of PEs")
    height: int = option(8, "rows of PEs")
    depth: int = option(16, "cells on a PE")
    tol: float = option(1e-5, "stop once the residual's norm is this share of b's")
    max_iterations: int = option(None, f"stop after this many (default: fail after {DEFAULT_LIMIT})")

    def __post_init__(self) -> None:
        self._must_converge = self.max_iterations is None
        if self._must_converge:
            self.max_iterations = DEFAULT_LIMIT
        require(self, "depth max_iterations")
        require(self, "width height", high=MAX_SIDE)
        number(self.tol, "tol", 1e-10, 1)

    def layout(self) -> Layout:
        layout = Layout(self.width, self.height)
        layout.place(Pencil(layout, self.depth))
        return layout

    def host(self, runtime: Runtime) -> dict:
        b = np.random.default_rng(0).standard_normal((self.height, self.width, self.depth), np.float32)
        norm = np.linalg.norm(b)
        goal = np.float32((self.tol * norm) ** 2)
        runtime.write("b", b)
        runtime.launch("solve", goal, self.max_iterations)
        u, iterations = runtime.read("u"), runtime.read("iterations", w=1, h=1).item()
        residual = np.linalg.norm(b - apply(u.astype(float))) / norm
        # The residual that the PEs update drifts from the true one, and falls on after that has stalled.
        self._has_stopped = runtime.read("rr", w=1, h=1).item() <= goal
        return {
            "iterations": iterations,
            "converged": self._has_stopped and residual <= 2 * self.tol,
            "residual": residual,
            "error": difference(u, iterate(b, iterations)),
            "u": u,
        }

    def find_failure(self, result: Result) -> str | None:
        report = result.program
        if cause := super().find_failure(result) or disagreement(report["error"], 1e-3):
            return cause
        if report["converged"] or not (self._has_stopped or self._must_converge):
            return None
        outcome = f"not converged after {report['iterations']} iterations: the residual"
        if self._has_stopped:
            return f"{outcome} stalls at {report['residual']:.2g}, which is float32's floor; raise --tol"
        return f"{outcome} is still {report['residual']:.2g}; raise --max-iterations"
