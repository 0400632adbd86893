"""State machines: numbering the states, checking the transitions, and the task that runs them."""

from __future__ import annotations

import itertools
from collections import defaultdict

import networkx as nx

from wsesim.backend import ir
from wsesim.backend.builder import Builder, temporary
from wsesim.backend.ir import Lifetime, Procedure, Register, Scalar
from wsesim.backend.types import I16, I32
from wsesim.errors import CompileError, quoted
from wsesim.frontends.python.dsl.kernel import Kind, StateMachine, Task
from wsesim.frontends.python.mesh.members import Members
from wsesim.image.debug import Message
from wsesim.image.isa import Op, Order

MAX_STATES = 1024
_OUTSIDE = "outside"  # of all states


def number_states(members: Members) -> dict[Task, int]:
    """States without a number take the free ones, in the order of their definition."""
    numbers: dict[Task, int] = {}
    taken: dict[int, set[int]] = defaultdict(set)  # by the id() of a state machine
    states = members.tasks(Kind.STATE)
    if len(states) > MAX_STATES:
        fix = "merge states, or keep a step's number in a variable"
        raise CompileError(f"the kernel has over {MAX_STATES:,} states", fix, states[MAX_STATES].source)
    for state in sorted(states, key=lambda state: state.id is None):
        if not isinstance(state.owner, StateMachine):
            fix = f"derive {type(state.owner).__name__} from StateMachine"
            raise CompileError(f"the state {state.name} is outside a state machine", fix, state.source)
        own = taken[id(state.owner)]
        number = next(n for n in itertools.count() if n not in own) if state.id is None else state.id
        if not isinstance(number, int) or number in own or not 0 <= number < 1 << 15:
            fix = "give each state its own, from 0 to 32767, or leave it out"
            raise CompileError(f"{state.name} cannot have the number {quoted(state.id)}", fix, state.source)
        numbers[state] = number
        own.add(number)
    return numbers


def find_transitions(
    procedures: list[Procedure],
    enters: dict[Procedure, list[Task]],
    bodies: dict[Task, Procedure],
    roots: list[Procedure],
) -> nx.DiGraph:
    """Which state can lead to which. `roots` are the procedures that start outside all states."""
    calls = nx.DiGraph({procedure: procedure.callees for procedure in procedures})

    def entered_by(procedure: Procedure) -> list[Task]:
        reached = nx.descendants(calls, procedure) | {procedure}
        states = {state for each in reached for state in enters.get(each, ())}
        return [state for state in bodies if state in states]

    outside = [state for root in roots for state in entered_by(root)]
    graph = nx.DiGraph({state: entered_by(body) for state, body in bodies.items()})
    graph.update(nx.DiGraph({_OUTSIDE: outside}))
    return graph


def check_reachable(transitions: nx.DiGraph, bodies: dict[Task, Procedure]) -> None:
    reachable = nx.descendants(transitions, _OUTSIDE)
    for state in bodies:
        if state not in reachable:
            fix = f"return it from a state, or call self.goto(self.{state.name}) in an @export or a task"
            raise CompileError(f"the state {state.name} can never be reached", fix, state.source)


class CurrentState:
    """A state machine's variable. It is guarded, at no cycle, until the state that it holds has run."""

    def __init__(self, variable: ir.Storage) -> None:
        self._element = ir.Element(I16, variable, 0)
        # The runs to come: 1 for any number of transitions, which merge, plus 2 for each awaited operation.
        self._owed = Scalar(Register(Lifetime.KERNEL), I32)

    def enter(self, builder: Builder, name: str, number: int, is_later: bool) -> None:
        rule = f"this enters {name} while the current state has yet to run"
        fix = (
            "a state machine has one next state, so let all but one of the things that it awaits end in tasks"
        )
        owed, is_safe = self._owed, ir.Label()
        with builder.free():
            builder.emit(ir.Branch(Order.LESS | Order.EQUAL, owed, 0, is_safe))
            builder.emit(ir.Branch(Order.EQUAL, self._load(builder), number, is_safe))
            builder.emit(ir.Report(Message((rule,), (fix,)), [], fails=True))
            builder.emit(is_safe)
            builder.emit(
                ir.Arithmetic(owed, Op.ADD, owed, 2) if is_later else ir.Arithmetic(owed, Op.OR, owed, 1)
            )
        builder.emit(ir.Store(self._element, number))

    def take(self, builder: Builder) -> Scalar:
        """The state that is to run."""
        with builder.free():  # the 1 goes first, or else a 2
            builder.emit(ir.Arithmetic(self._owed, Op.SUBTRACT, self._owed, 1))
            builder.emit(ir.Arithmetic(self._owed, Op.AND, self._owed, ~1))
        return self._load(builder)

    def _load(self, builder: Builder) -> Scalar:
        return builder.emit(ir.Load(temporary(I16), self._element)).result


def dispatch(
    builder: Builder, state_variable: CurrentState, numbers: dict[Task, int], bodies: dict[Task, Procedure]
) -> dict[str, ir.Label]:
    """A chain of comparisons in the order of definition."""
    current = state_variable.take(builder)
    labels = {state: ir.Label() for state in bodies}
    for state, label in labels.items():
        builder.source = state.source
        builder.emit(ir.Branch(Order.EQUAL, current, numbers[state], label))
    builder.emit(ir.Return())
    for state, label in labels.items():
        sources = [each.source for each in bodies[state].body if not isinstance(each, ir.Label)]
        builder.source = sources[0]  # a report should not quote a bare @state
        builder.emit(label)
        builder.emit(ir.Call(bodies[state]))
        builder.source = sources[-1]
        builder.emit(ir.Return())
    return {state.name: label for state, label in labels.items()}
