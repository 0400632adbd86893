"""The progress bar of a long run. How many cycles a run will take is not known beforehand."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from rich.progress import BarColumn, Progress, ProgressColumn, Task, TextColumn, TimeElapsedColumn
from rich.text import Text

from wsesim.cli.output import plain_console

DELAY_SECONDS = 1.0


class _RateColumn(ProgressColumn):
    """Over the last half minute."""

    def render(self, task: Task) -> Text:
        return Text("" if task.speed is None else f"{task.speed:,.0f} cycles/s")


@contextmanager
def progress_bar() -> Iterator[Callable[[int], None] | None]:
    """Yields the `progress` argument of a run, which is None unless standard error is a terminal."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield None
        return
    bar = Progress(
        TextColumn("Simulating"),
        BarColumn(20),
        TextColumn("cycle {task.completed:,}"),
        _RateColumn(),
        TimeElapsedColumn(),
        console=plain_console(stderr=True),
        transient=True,
        redirect_stdout=bool(sys.stdout and sys.stdout.isatty()),  # keeps what a program prints above the bar
    )

    def update(cycle: int) -> None:
        task = bar.task_ids[0] if bar.task_ids else bar.add_task("", total=None, completed=cycle)
        bar.update(task, completed=cycle)
        if not bar.live.is_started and (bar.tasks[0].elapsed or 0) >= DELAY_SECONDS:
            stack.enter_context(bar)

    with ExitStack() as stack:
        yield update
