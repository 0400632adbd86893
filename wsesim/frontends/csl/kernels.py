"""Compiling one kernel: its modules' comptime blocks, and then its tasks and all that they call."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from wsesim.backend import ir, program
from wsesim.backend import types as machine_types
from wsesim.backend.builder import temporary
from wsesim.backend.ir import Scalar, TaskKind
from wsesim.errors import Source
from wsesim.frontends.csl.device.build import Function
from wsesim.frontends.csl.device.scope import Job
from wsesim.frontends.csl.device.tile import Tile
from wsesim.frontends.csl.errors import CslError, unsupported
from wsesim.frontends.csl.evaluator.frame import Frame, load_module
from wsesim.frontends.csl.language import memory, types
from wsesim.frontends.csl.language.code import Code
from wsesim.frontends.csl.language.context import Phase
from wsesim.frontends.csl.language.types import Pointer, Signature, Type
from wsesim.frontends.csl.language.values import Value, Variable, hidden_variable, place_of
from wsesim.frontends.csl.syntax.tree import Declaration
from wsesim.image import isa


def translate_kernel(job: Job) -> None:
    assert job.tile and job.group
    tile, code = job.tile, job.group.code
    root = load_module(job, code.path, job.group.parameters, "", code.source)
    for module in job.modules:
        for block in module.file.comptime_blocks:
            Frame(job, module, Phase.SETUP, block.source).evaluate(block, types.VOID)
    set_up, frame = len(job.modules), Frame(job, root, Phase.RUN, code.source)
    _keep_exported_data(tile, frame)
    _translate_tasks(job, tile)
    for name, exported in tile.exports.items():
        if isinstance(exported, Value):
            tile.kernel.exports[name] = _export(job, exported)
    done = 0
    while done < len(tile.functions):  # each may take the address of more
        frame.as_procedure(list(tile.functions)[done])
        done += 1
    for module in job.modules[set_up:]:
        if module.file.comptime_blocks:
            raise CslError(
                f"{module} is imported inside a function", "import it as a global const", module.imported_at
            )
    if not tile.procedures:  # a kernel has some code
        frame.new_code("idle", code.source, is_task=True).emit(ir.Return())


def _keep_exported_data(tile: Tile, frame: Frame) -> None:
    """It takes room even if no code mentions it."""
    for name, exported in tile.exports.items():
        if isinstance(exported, Variable):
            tile.kernel.pointers[name] = tile.stored(_pointer(exported))
    for module in frame.job.modules:
        for name, member in module.file.members.items():
            if isinstance(member, Declaration) and member.storage_class == "export":
                tile.stored(frame.member(module, name))


def _translate_tasks(job: Job, tile: Tile) -> None:
    for (type, id), binding in tile.bindings.items():
        is_flush = type in (types.INPUT_QUEUE, types.OUTPUT_QUEUE)
        if tile.kernel.handles_teardowns and (is_flush or type is types.COLOR):
            rule = f"a task is bound to the id {isa.TEARDOWN_TASK}, so there can be no such handler"
            raise CslError(rule, "let that task do the work, or bind it to another id", binding.task.source)
        flushed = (type, id) if is_flush else None
        binding.task.procedure = _entry(job, binding.function, binding.task.kind, flushed)


def _pointer(variable: Variable) -> Variable:
    """The host copies to what an exported pointer points to, and else to the variable itself."""
    if not isinstance(variable.type, Pointer):
        address = Value(types.ADDRESS, place_of(variable))
        variable = hidden_variable(f"&{variable.name}", types.ADDRESS, variable.source, address)
    return variable


def _signature(function: Value) -> Signature:
    if not isinstance(function.type, Signature):
        rule = f"{function.data} is generic, so only CSL code can call it"
        raise CslError(rule, "give its parameters plain types", function.data.definition.source)
    return function.type


def _entry(
    job: Job, function: Value, kind: TaskKind | None, flushed: tuple[Type, int] | None = None
) -> ir.Procedure:
    """The function's body as a procedure that takes its arguments from a wavelet, or from a launch."""
    own: Function = function.data
    source, parameters = own.definition.source, _signature(function).parameters
    code = Frame(job, own.module, Phase.RUN, source).new_code(own.name, source, kind is not TaskKind.TEARDOWN)
    if flushed and job.tile:
        job.tile.note_flush(code, *flushed)
    arguments = list(_arguments(code, parameters, kind))
    Frame(job, own.module, Phase.RUN, Source(source.file, 0), code).inline(function, arguments)
    code.emit(ir.Return()).source = own.definition.end or source
    return code.procedure


def _arguments(code: Code, parameters: Sequence[Type], kind: TaskKind | None) -> Iterator[Value]:
    """A launch, which has no kind, puts each into a register. Those of a task share its wavelet."""
    share = 32 // len(parameters) if kind and parameters else 32
    for place, type in enumerate(parameters):
        if type.scalar is None or 8 * type.size > share:
            rule = f"a {type} does not fit this parameter's share of a wavelet"
            raise CslError(rule, "use a narrower type", code.procedure.source)
        register, first_bit = (isa.WAVELET, share * place) if kind else (isa.FIRST_ARGUMENT + place, 0)
        whole = Scalar(ir.fixed_register(register), machine_types.U32)
        with code.free():
            word = code.emit(ir.Reinterpret(temporary(type.scalar), whole, first_bit)).result
            if type.size == 1:
                word = memory.narrowed(code, word, type)
        yield Value(type, word)


def _export(job: Job, function: Value) -> program.Export:
    definition, signature = function.data.definition, _signature(function)
    dtypes = {}
    for parameter, type in zip(definition.parameters, signature.parameters, strict=True):
        if type.scalar is None:
            raise unsupported(f"a {type} as a parameter of an exported function", source=definition.source)
        dtypes[parameter.name] = type.scalar.dtype
    return program.Export(_entry(job, function, None), dtypes)
