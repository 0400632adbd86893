"""Choosing a color for each channel. Channels that meet at a router or a PE's queues get different ones."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import networkx as nx
import numpy as np

from wsesim.backend.ir import Configure, Queue, TaskKind
from wsesim.backend.pes import core_of, pes_of
from wsesim.backend.program import FIRST_CHANNEL, Pes, Program
from wsesim.backend.tasks import data_task_colors, tasks_of
from wsesim.errors import CompileError, Source
from wsesim.image.isa import RAMP
from wsesim.machine import Machine

Use = tuple[Pes, np.ndarray]  # some PEs, and the color or the channel of each


def resolve_channels(program: Program, swaps: dict[int, np.ndarray], machine: Machine) -> None:
    """Put colors in the place of channels: in routes, queues and code."""
    colors = _Colors(program, swaps, machine)
    program.routings = [
        replace(
            each,
            declared=colors.resolve(each.declared, each.source),
            color=colors.resolve(each.color, each.source),
        )
        for each in program.routings
    ]
    for queue in dict.fromkeys(queue for kernel in program.kernels for queue in kernel.queues):
        queue.colors = colors.of_queue(queue)
    for kernel in program.kernels:
        for operation in kernel.operations(Configure):
            if isinstance(operation.color, int) and not program.is_raw:
                operation.color = colors.in_code(operation.color, operation.source)
        for storage in kernel.storage:
            if storage.holds_color and storage.initial is not None:
                storage.initial = colors.resolve(storage.initial, storage.source).astype(storage.type.dtype)
        for task in kernel.tasks:
            if task.kind is TaskKind.TEARDOWN and task.id is not None:
                task.id = colors.in_code(task.id, task.source)


class _Colors:
    """Translates channels into colors. A color that is given by number stays as it is."""

    def __init__(self, program: Program, swaps: dict[int, np.ndarray], machine: Machine) -> None:
        self._program, self._swaps, self._machine = program, swaps, machine
        self._chosen = np.zeros(len(program.channels), np.int64)
        if program.channels:
            self._choose()

    def resolve(self, colors: np.ndarray, source: Source) -> np.ndarray:
        shape, colors = colors.shape, core_of(colors)
        if colors.max(initial=0) < FIRST_CHANNEL:
            return np.broadcast_to(colors, shape)
        if colors.max() >= FIRST_CHANNEL + len(self._chosen):
            rule = f"{colors.max()} is neither a color nor a channel of this layout"
            raise CompileError(rule, "ask for as many channels as you use", source)
        chosen = self._chosen[(colors - FIRST_CHANNEL).clip(0)]
        return np.broadcast_to(np.where(colors < FIRST_CHANNEL, colors, chosen), shape)

    def of_queue(self, queue: Queue) -> np.ndarray:
        """The color in which the router takes the queue's wavelets, or gives them."""
        given = colors = self.resolve(queue.colors, queue.source)
        if queue.is_input:
            return given
        for color, sides in self._swaps.items():
            colors = np.where((given == color) & (sides >> RAMP != 0), color ^ 1, colors)
        return colors

    def in_code(self, color: int, source: Source) -> int:
        """Code may run on any PE, so it could disturb another channel if the two shared a color."""
        if color < FIRST_CHANNEL:
            return color
        resolved = int(self.resolve(np.asarray(color), source))
        if not (channel := self._program.channels[color - FIRST_CHANNEL]).reroutable:
            fix = f"make it with reroutable=True at {channel.source}"
            raise CompileError("PE code names a channel that may share its color", fix, source)
        return resolved

    def _choose(self) -> None:
        machine, channels = self._machine, self._program.channels
        free = sorted(
            set(range(machine["router.colors"]))
            - self._numbered()
            - set(self._swaps)
            - set(machine["host.reserved_colors"])
        )
        with_switches = [color for color in free if color in machine["router.switch_colors"]]
        plain_first = [color for color in free if color not in with_switches] + with_switches

        conflicts, switched = self._conflicts(), self._switched()
        reroutable = [number for number, channel in enumerate(channels) if channel.reroutable]
        for number in reroutable[: len(with_switches) + 1]:  # one too many is enough to run out
            conflicts.add_edges_from((number, other) for other in range(len(channels)) if other != number)
            switched.add(number)
        chosen: dict[int, int] = {}
        order = nx.coloring.strategy_smallest_last(conflicts, {})
        task_ids = self._task_ids_to_avoid()
        for number in sorted(order, key=lambda number: (number not in switched, -len(task_ids[number]))):
            rivals = [other for other in conflicts[number] if other in chosen]
            taken = {chosen[other] for other in rivals}
            palette = with_switches if number in switched else plain_first
            palette = [color for color in palette if color not in task_ids[number]]
            if not (left := [color for color in palette if color not in taken]):
                raise self._shortage(number, number in switched, len(palette), rivals)
            chosen[number] = self._chosen[number] = left[0]

    def _uses(self) -> Iterator[Use]:
        program = self._program
        yield from ((routing.pes, routing.color) for routing in program.routings)
        for number, kernel in enumerate(program.kernels):
            pes = pes_of(program.placement == number)
            yield from ((pes, queue.colors[pes]) for queue in kernel.queues)

    def _numbered(self) -> set[int]:
        """These are left alone on the whole mesh, since PE code may reroute them anywhere."""
        numbered = {color for _, colors in self._uses() for color in np.unique(core_of(colors)).tolist()}
        for routing in self._program.routings:
            numbered.update(() if routing.color.size else routing.declared.tolist())
        for kernel in self._program.kernels:
            numbered |= {each.color for each in kernel.operations(Configure) if isinstance(each.color, int)}
            numbered |= {task.id or 0 for task in tasks_of(kernel, TaskKind.TEARDOWN)}
        return numbered

    def _task_ids_to_avoid(self) -> dict[int, set[int]]:
        """By channel. Where a data task takes its color's number, no other task of its kernel can have it."""
        avoided: dict[int, set[int]] = defaultdict(set)
        if not self._machine["core.data_tasks_by_color"]:
            return avoided
        for kernel in self._program.kernels:
            others = tasks_of(kernel, TaskKind.LOCAL) + tasks_of(kernel, TaskKind.CONTROL)
            if ids := {task.id for task in others if task.id is not None}:
                for color in data_task_colors(kernel):
                    avoided[color - FIRST_CHANNEL] |= ids
        return avoided

    def _conflicts(self) -> nx.Graph:
        """The graph of channels that share a PE."""
        count, shape = len(self._program.channels), self._program.placement.shape
        # Each PE stacks up its channels, and `count` stands for none. One too many is enough to run out.
        stacks = np.full((self._machine["router.colors"] + 1, math.prod(shape)), count, np.int16)
        heights = np.zeros(stacks.shape[1], np.int8)
        for pes, colors in self._uses():
            is_channel = (colors >= FIRST_CHANNEL) & (colors < FIRST_CHANNEL + count)
            at, numbers = np.ravel_multi_index(pes, shape)[is_channel], colors[is_channel] - FIRST_CHANNEL
            is_new = heights[at] < len(stacks)
            for layer in stacks[: heights[at].max(initial=0)]:
                is_new &= layer[at] != numbers
            at = at[is_new]
            stacks[heights[at], at] = numbers[is_new]
            heights[at] += 1
        meet = np.zeros((count + 1, count + 1), bool)
        for lower, upper in combinations(stacks[: heights.max()], 2):
            meet[lower, upper] = True
        graph = nx.empty_graph(count)
        graph.add_edges_from(np.argwhere(meet[:count, :count]).tolist())
        return graph

    def _switched(self) -> set[int]:
        """The channels whose routes have a further position somewhere."""
        return {
            int(color) - FIRST_CHANNEL
            for routing in self._program.routings
            for rx, tx in routing.positions[1:]
            for color in np.unique(routing.color[rx | tx != 0])
        }

    def _shortage(self, number: int, switched: bool, free: int, rivals: list[int]) -> CompileError:
        channels, kind = self._program.channels, " with switches" if switched else ""
        rule = (
            f"no color{kind} is left for this channel: {self._machine.name} has {free} "
            "that are neither reserved nor used by number"
        )
        if origins := Counter(channels[other].source for other in rivals).most_common(3):
            rule += ", and it meets channels from " + ", ".join(f"{at} ({count})" for at, count in origins)
        fix = "let fewer channels meet at one PE, reuse libraries, or turn numbered colors into channels"
        return CompileError(rule, fix, channels[number].source)
