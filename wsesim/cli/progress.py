"""What `run`, `sweep` and `cslc` say on standard error while they work."""

import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, TextIO

from rich.progress import BarColumn, Progress, Task, TimeElapsedColumn

from wsesim.cli.failures import tell
from wsesim.cli.output import one_line, plain_console
from wsesim.errors import ProgramWarning

if TYPE_CHECKING:
    from wsesim.sweeps.results import Point

DELAY_SECONDS = 1.0
LINE_SECONDS = 15.0


def _is_terminal(stream: TextIO | None) -> bool:
    return bool(stream and stream.isatty())


class _Bar:
    """It appears only on a terminal, and only once the work has taken a while."""

    def __init__(self, title: str, count: str, total: int | None = None) -> None:
        self._progress = Progress(
            *(title, BarColumn(20), count, TimeElapsedColumn(), "{task.description}"),
            console=plain_console(stderr=True),
            transient=True,
            redirect_stdout=_is_terminal(sys.stdout),  # keeps what a program prints above the bar
        )
        self._total = total

    def show(self, completed: int, remark: Callable[[Task], str]) -> None:
        progress = self._progress
        if not progress.tasks:  # a resumed run's rate must not count the earlier cycles
            progress.add_task("", total=self._total, completed=completed)
        (task,) = progress.tasks
        progress.update(task.id, completed=completed)
        progress.update(task.id, description=remark(task))
        if _is_terminal(sys.stderr) and (task.elapsed or 0) >= DELAY_SECONDS and not task.finished:
            progress.start()

    def close(self) -> None:
        if self._progress.live.is_started:
            self._progress.stop()


@contextmanager
def progress_bar() -> Iterator[Callable[[int], None] | None]:
    """Yields the `progress` argument of a run. How many cycles that will take is not known beforehand."""

    def rate(task: Task) -> str:
        return "" if task.speed is None else f"{task.speed:,.0f} cycles/s"  # over the last half minute

    with closing(_Bar("Simulating", "cycle {task.completed:,}")) as bar:
        yield (lambda cycle: bar.show(cycle, rate)) if _is_terminal(sys.stderr) else None


class CompileProgress(_Bar):
    """Without a terminal, a line now and then."""

    def __init__(self) -> None:
        super().__init__("Compiling", "")
        self._shown = self._told = time.monotonic()
        self.show(0, lambda _: "")  # which starts the clock

    def __call__(self, what: str, done: int, total: int) -> None:
        if (now := time.monotonic()) - self._shown < DELAY_SECONDS / 10:
            return
        self._shown, text = now, f"{done:,} of {total:,} {what}"
        self.show(done, lambda _: text)
        if now - self._told >= LINE_SECONDS and not _is_terminal(sys.stderr):
            self._told = now
            tell(f"cslc: compiled {text}")


class SweepProgress(_Bar):
    """Without a terminal, a line for each point that ran. Failures are told as they happen."""

    def __init__(self, total: int) -> None:
        super().__init__("Sweeping", "{task.completed:,} of {task.total:,} points", total)
        self.done = 0
        self._warned: set[str] = set()
        self.on_cycles([])  # which starts the clock

    def on_point(self, point: "Point") -> None:
        self.done += 1
        label = " ".join(f"{name}={one_line(value)}" for name, value in point.settings.items())
        start = f"[{self.done}/{self._total}] {label or 'the defaults'}"
        if point.status != "ok":
            tell(f"{start}: {point.status}: {point.error}")
        elif not (_is_terminal(sys.stderr) or point.cached):
            tell(f"{start}: {point.result['cycles']:,} cycles")
        for warning in point.warnings:
            if warning not in self._warned:
                self._warned.add(warning)
                warnings.warn(ProgramWarning(warning), stacklevel=1)
        self.on_cycles([])

    def on_cycles(self, cycles: list[int]) -> None:
        running = f"{len(cycles)} running, up to cycle {max(cycles):,}" if cycles else ""
        self.show(self.done, lambda _: running)
