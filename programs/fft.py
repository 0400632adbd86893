"""The Fourier transform of an n x n complex matrix, with a strip of its columns on each PE of a row.

Each PE transforms its columns, the PEs transpose the matrix among themselves, and each transforms its columns
again. The result is left transposed.
"""

from typing import Any

import numpy as np

from _checks import MAX_SIDE, agreement, require
from wsesim import (
    EAST,
    RAMP,
    WEST,
    InputError,
    Kernel,
    Layout,
    Program,
    Runtime,
    array,
    export,
    f32,
    i32,
    input_queue,
    option,
    output_queue,
    pe,
)

REAL, IMAGINARY = 0, 1


class Lane(Kernel):
    """Carries square blocks in one direction along the row, from core to core."""

    def __init__(self, layout: Layout, step: int, queue: int) -> None:
        self.step, self.last = step, layout.width - 1
        back, forth = (WEST, EAST) if step > 0 else (EAST, WEST)
        place = layout.x if step > 0 else self.last - layout.x
        link = layout.channel(layout.width + 1) + place
        layout.route(link, back, RAMP, where=place > 0)
        layout.route(link + 1, RAMP, forth, where=place < self.last)
        self.inbox, self.outbox = input_queue(queue, link), output_queue(queue, link + 1)

    def exchange(self, received: Any, sent: Any) -> None:
        """Block q of `sent` goes to PE q. What PE p sends becomes block p of `received`, transposed."""
        behind = pe.x if self.step > 0 else self.last - pe.x
        ahead = self.last - behind
        for distance in range(1, ahead + 1):
            self.outbox[:] = sent[pe.x + self.step * distance]
        for distance in range(1, behind + 1):
            received[pe.x - self.step * distance].T[:] = self.inbox
            self.outbox[:] = self.inbox[: ahead * sent[0].size].view(f32)


class Strip(Kernel):
    def __init__(self, layout: Layout, n: int) -> None:
        self.n, self.columns = n, n // layout.width
        self.data, self.spare = array(f32, (2, n, self.columns)), array(f32, (2, n, self.columns))
        angles = -2 * np.pi * np.arange(n // 2) / n
        self.cos, self.sin = array(f32, n // 2, np.cos(angles)), array(f32, n // 2, np.sin(angles))
        self.lanes = [Lane(layout, 1, queue=2), Lane(layout, -1, queue=3)]

    @export
    def transform(self) -> None:
        self.transform_columns()
        self.transpose()
        self.transform_columns()
        pe.release_host()

    def transform_columns(self) -> None:
        """Stockham's method: each pass writes to the other buffer, in an order that needs no sorting."""
        rows = self.n // 2
        while rows:
            for first in range(0, self.n // 2, rows):
                self.butterfly(first, rows)
            self.data, self.spare = self.spare, self.data
            rows //= 2

    def butterfly(self, first: i32, rows: i32) -> None:
        """All these rows share one twiddle factor."""
        even, odd = self.data[:, 2 * first :][:, :rows], self.data[:, 2 * first + rows :][:, :rows]
        low, high = self.spare[:, first:][:, :rows], self.spare[:, self.n // 2 + first :][:, :rows]
        cos, sin = self.cos[first], self.sin[first]
        high[REAL] = cos * odd[REAL] - sin * odd[IMAGINARY]
        high[IMAGINARY] = cos * odd[IMAGINARY] + sin * odd[REAL]
        low[:] = even + high
        high[:] = even - high

    def transpose(self) -> None:
        for part in REAL, IMAGINARY:
            sent = self.data[part].reshape(-1, self.columns, self.columns)
            received = self.spare[part].reshape(sent.shape)
            received[pe.x].T[:] = sent[pe.x]
            for lane in self.lanes:
                lane.exchange(received, sent)
        self.data, self.spare = self.spare, self.data


class Fft(Program):
    """A fast Fourier transform in two dimensions."""

    n: int = option(64, "rows and columns of the matrix, a power of two")
    width: int = option(8, "PEs in the row, a power of two up to n")

    def __post_init__(self) -> None:
        require(self, "n", low=2)
        require(self, "width", high=MAX_SIDE)
        if self.n.bit_count() != 1:
            raise InputError(f"n cannot be {self.n}", "give a power of two")
        if self.n % self.width:
            raise InputError(f"width cannot be {self.width}", f"give a power of two up to {self.n}")

    def layout(self) -> Layout:
        layout = Layout(self.width)
        layout.place(Strip(layout, self.n))
        return layout

    def host(self, runtime: Runtime) -> dict:
        n = self.n
        parts = np.random.default_rng(0).standard_normal((2, n, n), np.float32)
        runtime.write("data", np.stack(np.split(parts, self.width, axis=2))[np.newaxis])
        runtime.launch("transform")
        real, imaginary = np.concatenate(runtime.read("data")[0], axis=2)
        spectrum = (real + 1j * imaginary).T
        expected = np.fft.fft2(parts[REAL] + 1j * parts[IMAGINARY].astype(float))
        return {"error": agreement(spectrum, expected, 1e-5), "spectrum": spectrum}
