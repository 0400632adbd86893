"""From LLVM's text to machine code for the host's processor, and from there into memory."""

from __future__ import annotations

import os
from functools import cache

from llvmlite import binding


@cache
def processor() -> tuple[str, str, str]:
    """Its kind, model and features. WSESIM_CPU names another model, such as `generic`."""
    if model := os.environ.get("WSESIM_CPU"):
        return binding.get_process_triple(), model, ""
    return (
        binding.get_process_triple(),
        binding.get_host_cpu_name(),
        binding.get_host_cpu_features().flatten(),
    )


def _target(level: int) -> binding.TargetMachine:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    triple, model, features = processor()
    target = binding.Target.from_triple(triple)
    return target.create_target_machine(model, features, opt=level, reloc="pic", codemodel="small", jit=True)


def machine_code(assembly: str, is_hasty: bool = False) -> bytes:
    """An object file. In haste, LLVM takes the text as it is."""
    target = _target(1 if is_hasty else 2)
    module = binding.parse_assembly(f'target datalayout = "{target.target_data}"\n{assembly}')
    module.triple = target.triple
    module.verify()
    if not is_hasty:
        builder = binding.create_pass_builder(target, binding.create_pipeline_tuning_options(speed_level=2))
        builder.getModulePassManager().run(module, builder)
    return bytes(target.emit_object(module))


class Loaded:
    """An object file's code, which lasts as long as this does."""

    def __init__(self, code: bytes) -> None:
        self._engine = binding.create_mcjit_compiler(binding.parse_assembly(""), _target(0), use_lmm=True)
        self._engine.add_object_file(binding.ObjectFileRef.from_data(code))
        self._engine.finalize_object()

    def address(self, symbol: str) -> int:
        return int(self._engine.get_global_value_address(symbol))
