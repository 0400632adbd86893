"""A frame of the evaluator: the members of modules, and calls of functions and builtins."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import compress

from wsesim.backend import ir
from wsesim.backend.builder import local
from wsesim.backend.ir import Lifetime, Scalar
from wsesim.backend.types import ScalarType
from wsesim.errors import CompileError, Source, counted, warn
from wsesim.frontends.csl.builtins.table import call_builtin
from wsesim.frontends.csl.device.build import Function, Module
from wsesim.frontends.csl.device.scope import Job
from wsesim.frontends.csl.device.tile import Tile
from wsesim.frontends.csl.errors import CslError
from wsesim.frontends.csl.evaluator.loops import STEPS_A_ROUND, Loops
from wsesim.frontends.csl.evaluator.places import ELEMENTS_A_STEP
from wsesim.frontends.csl.evaluator.statements import Exit, first_value
from wsesim.frontends.csl.language import memory, operators, types
from wsesim.frontends.csl.language.code import Code
from wsesim.frontends.csl.language.context import NOT_KNOWN, Phase
from wsesim.frontends.csl.language.types import Enum, Handle, Pointer, Signature, Type
from wsesim.frontends.csl.language.values import (
    UNREACHED,
    Place,
    Value,
    Variable,
    constant_variable,
    identity,
    place_of,
)
from wsesim.frontends.csl.syntax.tree import Declaration, Definition, Node

MAX_DEPTH = 128  # of calls, imports, and globals that depend on others


@dataclass
class Compiled:
    """A function as a procedure. Its parameters and its result are registers, or else places in memory."""

    procedure: ir.Procedure
    parameters: list[Value | None]  # None for one that is known at compile time
    result: Value


@dataclass
class _Call:
    """A call whose arguments are evaluated. One that `is_fixed` is compiled into the function."""

    function: Function
    frame: Frame  # the callee's
    values: list[Value]
    is_fixed: list[bool]
    result: Type

    @property
    def fixed(self) -> list[Value]:
        return list(compress(self.values, self.is_fixed))


class Frame(Loops):
    """Evaluates one function's body, one global or one top-level block."""

    def __init__(
        self, job: Job, module: Module, phase: Phase, source: Source, code: Code | None = None
    ) -> None:
        self.job, self.module, self.phase, self.source = job, module, phase, source
        self._code, self.is_comptime = code, code is None
        self.names, self.exits, self.branching, self.definition = {}, {}, 0, None
        self._declaring = ""  # the global whose value this evaluates

    @contextmanager
    def _nested(self, lead: str, source: Source) -> Iterator[None]:
        """Errors from within tell how they were come to."""
        self.job.depth += 1
        try:
            if self.job.depth > MAX_DEPTH:
                raise CslError(
                    f"calls and imports are nested over {MAX_DEPTH} deep", "check that the recursion ends"
                )
            yield
        except CompileError as error:
            if error.source and error.source.is_in_library and not source.is_in_library:
                error.details.append(error.source.quote("in the library, at "))
                error.source = source
            elif error.source and error.source != source and source.line:
                error.details.append(source.quote(lead))
            raise
        finally:
            self.job.depth -= 1

    # Modules

    def instantiate(self, path: str, parameters: Mapping[str, Value]) -> Module:
        prefix = f"{self.module.prefix}{self._declaring}." if self._declaring else self.module.prefix
        order = *self.module.order, 1, self.source.line  # behind the importer's own variables, which have a 0
        with self._nested("imported at ", self.source):
            return load_module(self.job, path, parameters, prefix, self.source, order)

    def member(self, module: Module, name: str) -> Variable:
        if variable := module.members.get(name):
            return variable
        if name in module.members:
            raise CslError(f"the value of {name} depends on itself", "break the circle")
        member, module.members[name] = module.file.members[name], None
        frame = Frame(self.job, module, Phase.GLOBAL, member.source)
        scratch, self.job.scratch = self.job.scratch, None  # the value lasts, whatever asks for it
        try:
            with self._nested("needed at ", self.source):
                variable = frame._evaluate_member(member)
        except CompileError as error:
            error.source = error.source or member.source
            del module.members[name]
            raise
        finally:
            self.job.scratch = scratch
        module.members[name] = variable
        return variable

    def _evaluate_member(self, member: Declaration | Definition) -> Variable:
        if member.storage_class == "extern":
            return self._exported_as(member)
        return self._function(member) if isinstance(member, Definition) else self._global(member)

    def _exported_as(self, wanted: Declaration | Definition) -> Variable:
        """No other objects are linked, so the PE's own modules must export it."""
        name = self._symbol(self.module, wanted)
        for module in dict.fromkeys([self.module, *self.job.modules]):
            for member in module.file.members.values():
                if member.storage_class == "export" and self._symbol(module, member) == name:
                    variable = self.member(module, member.name)
                    if isinstance(wanted, Definition):
                        type = self._function(wanted).type
                    else:
                        type = self.type_of(wanted.type) if wanted.type else variable.type
                    if type != variable.type:
                        raise CslError(
                            f"{name} is exported as {variable.type}, and this is {type}", "match them"
                        )
                    return variable
        raise CslError(f"no module of this PE exports {name}", "export it, since no other objects are linked")

    def _symbol(self, module: Module, member: Declaration | Definition) -> str:
        """Its name in the image."""
        if member.link_name:
            frame = Frame(self.job, module, Phase.GLOBAL, member.source)
            return frame.text_of(member.link_name)
        return member.name if member.storage_class else module.prefix + member.name

    def _function(self, definition: Definition) -> Variable:
        type: Type = types.GENERIC
        if not _is_generic(definition):
            type = self._function_type(definition.result, None, definition.parameters, definition.result).data
        value = Value(type, Function(definition, self.module))
        return Variable(definition.name, type, definition.source, value, is_const=True, is_global=True)

    def _global(self, declaration: Declaration) -> Variable:
        name, self._declaring = declaration.name, declaration.name
        type = self.type_of(declaration.type) if declaration.type else None
        if declaration.word == "param" and name in self.module.given:
            value = self._given(declaration, type)
        elif declaration.value:
            value = self.known(declaration.value, type)
        elif declaration.word == "param":
            raise CslError(
                f"the param {name} has no value", f"give it one {_importer(self.module)}", declaration.source
            )
        else:
            value = first_value(declaration, type)
        is_var = declaration.word == "var" and not value.type.is_comptime_only
        symbol = self._symbol(self.module, declaration)
        variable = Variable(
            symbol, value.type, declaration.source, value, is_const=not is_var, in_memory=is_var
        )
        variable.align, variable.is_global = self.alignment(declaration), True
        variable.order = *self.module.order, 0, declaration.source.line, declaration.source.column
        if declaration.storage_class:
            variable.reach = ir.Reach.HOST
        elif self.module in self.build.support.values():
            variable.reach = ir.Reach.SIMULATOR
        return variable

    def _given(self, declaration: Declaration, type: Type | None) -> Value:
        value = self.module.given[declaration.name]
        is_from_a_command = self.module.imported_at is None and value.type is types.INT
        try:
            if type is None:
                return value
            return self._from_number(value, type) if is_from_a_command else self.coerce(value, type)
        except CompileError as error:
            error.rule, error.source = f"the param {declaration.name}: {error.rule}", declaration.source
            error.details.append(f"its value is given {_importer(self.module)}")
            raise

    def _from_number(self, number: Value, type: Type) -> Value:
        """A command can give only whole numbers, which also stand for floats, bools, enums and ids."""
        if types.is_float(type) or type is types.BOOL or isinstance(type, Enum):
            return operators.cast(self, number, type)
        if isinstance(type, Handle):
            return operators.bitcast(self, self.coerce(number, types.U16), type)
        return self.coerce(number, type)

    def supporting(self, name: str) -> Value:
        file, _, name = name.rpartition(".")
        if file not in self.build.support:
            path = self.build.find(f"<wsesim/{file or 'support'}>", "", "")
            self.build.support[file] = Module(self.build.file(path), {}, "wsesim.", None)
        return self.read(place_of(self.member(self.build.support[file], name)))

    def type_without_effects(self, node: Node) -> Type:
        if node.kind == "name" and (type := self.place(node).type) is not types.ANY_STRUCT:
            return type
        scratch = Tile("", self.source, self.build.machine)
        scratch.bindings = self.job.tile.bindings if self.job.tile else {}
        self.build.count(STEPS_A_ROUND)
        outer = self._code, self.job.scratch, self.is_comptime, self.exits
        self._code, self.job.scratch = Code(scratch, ir.Procedure("", self.source)), scratch
        self.is_comptime, self.exits = False, {}
        try:
            with self._at_run_time():  # so that no comptime var changes
                place = self.place(node)
            return self.read(place).type if place.type is types.ANY_STRUCT else place.type
        finally:
            self._code, self.job.scratch, self.is_comptime, self.exits = outer

    # Calls

    def _builtin(self, node: Node, hint: Type | None, name: str, arguments: list[Node]) -> Value:
        outer, self.source = self.source, node.source
        try:
            value = call_builtin(self, name, arguments)
            self.build.count(value.type.weight // ELEMENTS_A_STEP)
            return value
        finally:
            self.source = outer

    def _call(self, node: Node, hint: Type | None, callee: Node, arguments: list[Node]) -> Value:
        outer, self.source = self.source, node.source
        try:
            return self.call(self.evaluate(callee), arguments)
        finally:
            self.source = outer

    def call(self, function: Value, arguments: Sequence[Value | Node]) -> Value:
        if not isinstance(function.data, Function):
            return self._call_through(function, arguments)
        definition = function.data.definition
        if definition.is_task:
            raise CslError(
                f"{definition.name} is a task, which cannot be called", "activate it, or make it a fn"
            )
        call = self._prepared(function.data, arguments)
        must_fold = call.result.is_comptime_only and call.result is not types.VOID
        if self.job.scratch and not self.is_comptime and not must_fold:
            return memory.holder(self.code, call.result, "result")
        if self.is_comptime or (must_fold and not definition.is_inline):
            call.frame.is_comptime, call.frame._code = True, None
        elif not definition.is_inline and all(value.is_known for value in call.fixed):
            return _emit_call(self.code, self._compiled(call), call.values)
        return self._expand(call)

    def inline(self, function: Value, arguments: list[Value]) -> Value:
        if not isinstance(function.data, Function):
            return self._call_through(function, arguments)
        return self._expand(self._prepared(function.data, arguments))

    def _prepared(self, function: Function, arguments: Sequence[Value | Node]) -> _Call:
        definition = function.definition
        if len(arguments) != len(definition.parameters):
            wanted = counted(len(definition.parameters), "argument")
            rule = f"{definition.name} takes {wanted}, and this gives {len(arguments)}"
            raise CslError(rule, f"see {definition.source}")
        frame = Frame(self.job, function.module, self.phase, definition.source, self._code)
        frame.definition, frame.branching = definition, self.branching
        values, is_fixed = [], []
        for parameter, argument in zip(definition.parameters, arguments, strict=True):
            type = frame.type_of(parameter.type) if parameter.type else None
            if isinstance(argument, Value):
                value = self.coerce(argument, type) if type else argument
            elif parameter.is_comptime:
                value = self.known(argument, type)
            else:
                value = self.typed(argument, type) if type else self.evaluate(argument)
            if parameter.is_comptime and not value.is_known:
                raise CslError(f"{parameter.name} must be known at compile time", NOT_KNOWN)
            frame.names[parameter.name] = constant_variable(parameter.name, value, parameter.source)
            values.append(value)
            is_fixed.append(parameter.is_comptime or value.type.is_comptime_only or type is types.ANY_STRUCT)
        return _Call(function, frame, values, is_fixed, frame.type_of(definition.result))

    def _expand(self, call: _Call) -> Value:
        self.build.count(STEPS_A_ROUND)
        source = self._code and self._code.source
        with self._nested("called from ", self.source):
            value = call.frame._run_body(call.values, call.result)
        if self._code and source:
            self._code.source = source
        return memory.holder(self.code, call.result, "result") if value.type is types.NEVER else value

    def _run_body(self, values: list[Value], result: Type) -> Value:
        definition = self.definition
        assert definition
        if definition.body is None:
            raise CslError(
                f"{definition.name} has no body", "give it one, or declare it extern", definition.source
            )
        for parameter, value in zip(definition.parameters, values, strict=True):
            self.bind(constant_variable(parameter.name, value, parameter.source))
        body, self.exits = definition.body, {("return", ""): (exit := Exit(result))}
        last = self._until(exit, lambda: self.follow(body, types.VOID))
        if last.type is types.VOID and result is not types.VOID:
            rule = f"{definition.name} ends without returning a {result}"
            if self.is_comptime or not exit.arrivals:
                raise CslError(rule, "add a return", definition.source)
            self.code.fail(rule, "add a return")
            last = UNREACHED
        return self.joined(exit, last)

    def _compiled(self, call: _Call) -> Compiled:
        """Once for each function, each choice of its fixed arguments, and the types of its others."""
        function, frame, result = call.function, call.frame, call.result
        arguments = list(zip(call.values, call.is_fixed, strict=True))
        self.build.count(sum(value.type.weight for value in call.fixed) // ELEMENTS_A_STEP)
        key = function, tuple(identity(value) if is_fixed else value.type for value, is_fixed in arguments)
        if compiled := self.unit.compiled.get(key):
            return compiled
        code = frame._code = self.new_code(function.name, function.definition.source)
        frame.is_comptime, frame.branching = False, 0
        parameters = [
            None if is_fixed else memory.holder(code, value.type, "argument", local)
            for value, is_fixed in arguments
        ]
        held = memory.holder(code, result, "result", local if result.scalar else _lasting)
        code.procedure.parameters = [leaf.data for each in parameters if each for leaf in _registers(each)]
        code.procedure.result = held.data if result.scalar else None
        compiled = self.unit.compiled[key] = Compiled(code.procedure, parameters, held)
        values = [parameter or value for parameter, value in zip(parameters, call.values, strict=True)]
        with self._nested("called from ", self.source):
            value = frame._run_body(values, result)
            if value.type is not types.NEVER:
                memory.put(code, held, value)
        code.emit(ir.Return())
        return compiled

    def new_code(self, name: str, source: Source, is_task: bool = False) -> Code:
        self.unit.procedures.append(ir.Procedure(name, source, is_task=is_task))
        return Code(self.unit, self.unit.procedures[-1])

    def as_procedure(self, function: Function) -> Compiled:
        """Of a function that a pointer holds, or that the system calls."""
        signature = self.member(function.module, function.definition.name).type
        if not isinstance(signature, Signature):
            raise CslError(
                f"{function} is generic, so it has no address", "wrap it in a function that is not"
            )
        unknown = [
            Value(type, Place(type, None)) if type.is_bulky else memory.registers_for(type)
            for type in signature.parameters
        ]
        compiled = self._compiled(self._prepared(function, unknown))
        compiled.procedure.is_pointed_to = True
        return compiled

    def _call_through(self, pointer: Value, arguments: Sequence[Value | Node]) -> Value:
        """Which functions a pointer may hold is known only once the whole kernel is."""
        signature = pointer.type.target if isinstance(pointer.type, Pointer) else None
        if not isinstance(signature, Signature) or pointer.is_known:
            raise CslError(
                f"this {pointer.type} cannot be called", "call a function, or a pointer that holds one"
            )
        if len(arguments) != len(signature.parameters):
            raise CslError(f"{signature} does not take {len(arguments)} arguments", "match its parameters")
        values = [
            self.coerce(each, type) if isinstance(each, Value) else self.typed(each, type)
            for each, type in zip(arguments, signature.parameters, strict=True)
        ]
        result = memory.holder(self.code, signature.result, "result")

        def fill(code: Code) -> None:
            def emit(function: Function) -> None:
                compiled = code.unit.compiled[function, signature.parameters]
                memory.put(code, result, _emit_call(code, compiled, values))

            def fail() -> None:
                code.fail("this pointer holds no function", "assign one before the call")

            cases = {
                number: function
                for function, number in code.unit.functions.items()
                if self.member(function.module, function.definition.name).type == signature
            }
            code.choose(pointer.data, cases, emit, fail)

        self.code.later(fill)
        self.code.loaded = {}
        return result


def load_module(
    job: Job,
    path: str,
    parameters: Mapping[str, Value],
    prefix: str,
    imported_at: Source | None,
    order: tuple[int, ...] = (),
) -> Module:
    module = Module(job.build.file(path), parameters, prefix, imported_at, order)
    members, source = module.file.members, imported_at or Source(path, 1)
    for name in parameters:
        if name not in module.file.parameters and not Source(path, 1).is_in_library:
            warn(f"{module} has no param {name}", "drop it, or declare it", source)
    frame = Frame(job, module, Phase.GLOBAL, Source(path, 0))
    for name, member in members.items():
        if isinstance(member, Declaration) and member.has_effects:
            frame.member(module, name)
    job.modules.append(module)
    return module


def _importer(module: Module) -> str:
    return f"at {module.imported_at}" if module.imported_at else "with --params"


def _is_generic(definition: Definition) -> bool:
    def is_type(node: Node | None) -> bool:
        return node is None or (node.kind == "name" and node.parts[0] == "type")

    def mentions(part: object, names: set[str]) -> bool:
        if isinstance(part, Node):
            return part.parts[0] in names if part.kind == "name" else mentions(part.parts, names)
        return isinstance(part, list | tuple) and any(mentions(each, names) for each in part)

    parameters = definition.parameters
    if any(each.is_comptime or is_type(each.type) for each in parameters):
        return True
    spelled = [*(each.type for each in parameters), definition.result]
    return any(
        mentions(node, {each.name for each in parameters[:place]}) for place, node in enumerate(spelled)
    )


def _registers(value: Value) -> list[Value]:
    return [] if value.type.is_bulky else list(memory.leaves(value))


def _lasting(type: ScalarType) -> Scalar:
    return Scalar(ir.Register(Lifetime.KERNEL), type)


def _emit_call(code: Code, compiled: Compiled, values: list[Value]) -> Value:
    words = []
    for holder, value in zip(compiled.parameters, values, strict=True):
        if holder and holder.type.is_bulky:
            memory.store(code, holder.data, value)
        elif holder:
            for parameter, leaf in zip(memory.leaves(holder), memory.leaves(value), strict=True):
                words.append(code.word(leaf))
                memory.follow_kind(code, leaf, parameter.data.register)
    held = compiled.result
    result = memory.registers_for(held.type) if held.type.scalar else None
    code.call(ir.Call(compiled.procedure, tuple(words), result.data if result else None))
    return result or memory.copied(code, held)
