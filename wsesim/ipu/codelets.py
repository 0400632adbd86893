"""Compiling a vertex, with the front end and the back end that a mesh's kernels have.

Each field has a range of addresses of its own, which the worker maps to the field's elements.
"""

from __future__ import annotations

import ast
from types import FunctionType
from typing import Any, cast

import numpy as np

from wsesim.backend import ir
from wsesim.backend.budget import Budget
from wsesim.backend.ir import Scalar, Whole, types_of
from wsesim.backend.select import Places, select
from wsesim.backend.types import BF16, F16, F32, I32
from wsesim.errors import CompileError, Source
from wsesim.frontends.python.dsl import pe
from wsesim.frontends.python.dsl.arguments import flag
from wsesim.frontends.python.dsl.kernel import Task
from wsesim.frontends.python.dsl.storage import Declaration
from wsesim.frontends.python.mesh.intrinsics import INTRINSICS
from wsesim.frontends.python.translate.helpers import Helpers
from wsesim.frontends.python.translate.scalars import whole
from wsesim.frontends.python.translate.scope import Scope
from wsesim.frontends.python.translate.slices import Slices, as_slice
from wsesim.frontends.python.translate.statements import Statements
from wsesim.frontends.python.translate.syntax import source_of
from wsesim.frontends.python.translate.values import Formula, Slice, describe
from wsesim.image.functions import Function
from wsesim.image.isa import Op
from wsesim.ipu import vertex as dsl
from wsesim.ipu.engine.isa import FIELD_SHIFT, FIRST_FIELD, MAX_FIELDS, WORKER, Special, Team
from wsesim.ipu.slots import bundle, charge_slots, estimate_bytes
from wsesim.ipu.vertex import Field, MultiVertex, Parameter, Vertex
from wsesim.machine import Machine

_LONGEST_FIELD = (1 << FIELD_SHIFT) // 4  # elements
_SHARE_GRAIN = 4  # elements; so each share of f16 or f32 starts at a multiple of 8 bytes


def _share(scope: Scope, length: Any, worker: Any) -> tuple[Scalar, Scalar]:
    length, worker = whole(length, "a length"), whole(worker, "a worker")
    step = _SHARE_GRAIN * cast(Codelet, scope.unit).workers
    rounds = scope.binary(ast.FloorDiv, scope.binary(ast.Add, length, step - 1), step)
    size = scope.binary(ast.Mult, rounds, _SHARE_GRAIN)
    low = scope.scalars.compute(Function.MINIMUM, I32, scope.binary(ast.Mult, size, worker), length)
    return low, scope.scalars.compute(Function.MINIMUM, I32, scope.binary(ast.Add, low, size), length)


def _convert(scope: Scope, destination: Any, source: Any) -> None:
    parts = [as_slice(destination, "what is converted to"), as_slice(source, "what is converted")]
    if {part.type for part in parts} != {F16, F32}:
        raise CompileError("convert goes between f16 and f32", "assign a vector of the same type directly")
    _emit(scope.slices, Special.CONVERT, parts)


def _matmul(scope: Scope, destination: Any, left: Any, right: Any, rows: Any, accumulate: Any) -> None:
    parts = [as_slice(part, "a matrix") for part in (destination, left, right)]
    if any(part.stride != 1 for part in parts):
        raise CompileError("the AMP unit needs dense matrices", "copy the elements into a field of their own")
    if tuple(part.type for part in parts) not in ((F16, F16, F16), (F32, F16, F16), (F32, F32, F32)):
        fix = "multiply two f16 matrices into f16 or f32, or two f32 ones into f32"
        raise CompileError("the AMP unit does not take these types", fix)
    if not isinstance(accumulate, bool):
        raise CompileError(f"accumulate cannot be {describe(accumulate)}", "give True or False")
    codelet = cast(Codelet, scope.unit)
    if codelet.team is Team.EACH:
        raise CompileError("matmul shares its rows among the workers itself", "derive from Vertex instead")
    codelet.team = Team.WHOLE
    _emit(scope.slices, Special.MATMUL_ADD if accumulate else Special.MATMUL, parts, whole(rows, "the rows"))


def _emit(slices: Slices, function: Special, parts: list[Slice], factor: Whole = 0) -> None:
    to, a, b = (*map(slices.in_memory, parts), None)[:3]
    slices.builder.emit(ir.Vector(function, parts[0].type, to, a, b, factor))


class Codelet(Helpers):
    """`fields` and `parameters` are in the order of their registers, which hold lengths and values."""

    how_to_declare = "declare fields with inputs, outputs and updates, and keep scalars in local variables"

    def __init__(self, vertex: Vertex, machine: Machine, source: Source, budget: Budget) -> None:
        super().__init__(machine, budget)
        self.intrinsics = {pe.view: INTRINSICS[pe.view], pe.clock: INTRINSICS[pe.clock]}
        self.intrinsics |= {dsl.share: _share, dsl.convert: _convert, dsl.matmul: _matmul}
        self.name, self.is_assembly = type(vertex).__name__, flag(vertex.assembly, "assembly")
        self.workers = machine["tile.workers"]
        self.team = Team.EACH if isinstance(vertex, MultiVertex) else Team.ONE
        members = vars(vertex)
        self.fields = {name: member for name, member in members.items() if isinstance(member, Field)}
        self.parameters = {name: member for name, member in members.items() if isinstance(member, Parameter)}
        in_order = [*self.fields.values(), *self.parameters.values()]
        if len(in_order) > MAX_FIELDS or len(set(in_order)) < len(in_order):
            rule = f"{self.name} has over {MAX_FIELDS} fields and parameters, or one under two names"
            raise CompileError(rule, "declare each once, and join some into one", source)
        self._registers = {member: ir.fixed_register(FIRST_FIELD + n) for n, member in enumerate(in_order)}
        self.first_register = FIRST_FIELD + len(in_order)
        self._storage = {
            field: ir.Storage(name, field.type, _LONGEST_FIELD, field.type.bytes, field.source)
            for name, field in self.fields.items()
        }
        with np.errstate(over="raise"):  # NumPy would fold f16 constants to an infinity, unlike the chip
            self.entry = self._translate(vertex, source)
        for operation in (operation for procedure in self.procedures for operation in procedure.body):
            self._check(operation)
        self.overwrites.warn()

        addresses = {storage: n << FIELD_SHIFT for n, storage in enumerate(self._storage.values())}
        self.codes = select(self.procedures, Places(addresses, data_bytes=0))
        for code in self.codes:
            charge_slots(code, machine)
        self.code_bytes = estimate_bytes(self.codes, machine)
        for code in self.codes if machine["worker.dual_issue"] else ():
            bundle(code)

    def resolve(self, place: Any) -> Any:
        if isinstance(place, Declaration | Task | pe.Coordinate):
            self._refuse()
        if not isinstance(place, Field | Parameter):
            return place
        if place not in self._registers:
            raise CompileError("this is no field of the vertex", "make it an attribute of its own")
        if isinstance(place, Parameter):
            return Scalar(self._registers[place], place.type)
        return Slice(place.type, place, 0, self.length(place), 1)

    def storage(self, declaration: Any) -> ir.Storage:
        return self._storage.get(declaration) or self._refuse()

    def length(self, array: Any) -> Scalar:
        return Scalar(self._registers[array], I32)

    def converts(self, slices: Slices, destination: Any, work: Formula) -> bool:
        parts = [destination, work.a]
        if (
            work.function is not Op.CONVERT
            or {type(part) for part in parts} != {Slice}
            or {part.type for part in parts} != {F16, F32}
        ):
            return False
        _emit(slices, Special.CONVERT, parts)
        return True

    def _translate(self, vertex: Vertex, source: Source) -> ir.Procedure:
        function, wanted = getattr(type(vertex), "compute", None), ["self", "worker"][: 1 + self.team]
        if not isinstance(function, FunctionType) or function.__code__.co_argcount != len(wanted):
            fix = f"write def compute({', '.join(wanted)}):"
            raise CompileError(f"{self.name} has no fitting method compute", fix, source)
        builder = self.new_procedure(self.name, source_of(function), is_task=True)
        names = function.__code__.co_varnames[: len(wanted)]
        arguments = dict(zip(names, (vertex, Scalar(ir.fixed_register(WORKER), I32)), strict=False))
        Statements(self, builder, function).compile(arguments)
        if builder.procedure.result:
            raise CompileError("compute returns nothing", "store the result in a field", builder.source)
        return builder.procedure

    def _check(self, operation: ir.Operation) -> None:
        if BF16 in types_of(operation):
            raise CompileError("an IPU has no bf16", "use f16 or f32", operation.source)
        match operation:
            case ir.Store(element) | ir.Vector(destination=ir.InMemory(element)):
                assert element.storage
                if not self.fields[element.storage.name].is_written:
                    rule = f"this writes the input {element.storage.name}"
                    raise CompileError(rule, "declare it with updates", operation.source)
        operands = operation.operands if isinstance(operation, ir.Vector) else ()
        if any(isinstance(operand, ir.InMemory) and operand.dimensions for operand in operands):
            raise CompileError(
                "a worker's vectors have one dimension", "loop over the rows", operation.source
            )
