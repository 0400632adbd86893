"""What comes of a run."""

import json
import math
import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from wsesim.errors import InputError, ProgramWarning, counted, public_path, warn
from wsesim.files import PathLike, atomic_write
from wsesim.image.archive import write_arrays
from wsesim.observe.notebook import parts_html, result_html
from wsesim.observe.plain_result import PlainResult, wafers_in_use
from wsesim.observe.profile import Profile
from wsesim.observe.report.outline import Outline
from wsesim.observe.report.page import report_page
from wsesim.observe.summary import summarise
from wsesim.observe.tables import profile_parts
from wsesim.observe.trace import write_trace
from wsesim.outputs import ARRAYS, ARRAYS_MARK, REPORT, RESULT, TRACE, same_file, unmarked_arrays, unused_name

SCHEMA = 1


class FailureWarning(ProgramWarning):
    """Tells a caller in Python, who sees no exit status, that a result has a failure."""


@dataclass(frozen=True)
class Result(PlainResult):
    """docs/cli.md describes the fields. The JSON form has no `arrays`, and a summary of `profile`."""

    _PE_NAME = "PE"

    profile: Profile | None = field(default=None, repr=False, compare=False)
    _outline: Outline | None = field(default=None, repr=False, compare=False)
    _inputs: dict[PathLike, str] = field(default_factory=dict, repr=False, compare=False)

    def __str__(self) -> str:
        """The line with which the command line ends its report."""
        cycles = counted(self.cycles, "cycle")
        if self.copy_cycles:
            cycles += f" ({self.kernel_cycles:,} in kernels, {self.copy_cycles:,} in copies)"
        pes = counted(self.pes, self._PE_NAME)
        pace = f"simulated in {self.wall_seconds:.2f} s"
        return f"{pes} of {self.machine}: {cycles} and {self._traffic()}, {pace}"

    def _traffic(self) -> str:
        hops, wafers = counted(self.wavelet_hops, "wavelet hop"), wafers_in_use(self)
        return f"{hops}, on {wafers}" if wafers else hops

    def to_json(self) -> str:
        fields = {name: value for name, value in vars(self).items() if name != "arrays" and name[0] != "_"}
        fields |= {"profile": self._profile_summary(), "kernel_cycles": self.kernel_cycles}
        return json.dumps({"schema": SCHEMA} | plain(fields, strict=True), indent=2, allow_nan=False) + "\n"

    def _profile_summary(self) -> dict[str, Any] | None:
        return summarise(self.profile) if self.profile else None

    def write_json(self, path: PathLike) -> None:
        RESULT.write(path, self.to_json().encode())

    def save(self, path: PathLike) -> None:
        """Write the output arrays as an .npz file."""
        for name, values in self.arrays.items():
            if values.dtype.hasobject:
                raise InputError(
                    f"the output array '{name}' holds Python objects, which cannot be saved",
                    "convert it with astype, or return it as a list to have it in the JSON result",
                )
        for file, role in self._inputs.items():
            if same_file(path, file):
                raise InputError(f"{os.fspath(path)} would overwrite {role}", "choose another path")
        ARRAYS.check(path)
        if (found := unmarked_arrays(path)) is None:
            self._write_arrays(path)
        else:
            self._save_over_unmarked(path, found)

    def _write_arrays(self, path: PathLike) -> None:
        write_arrays(path, self.arrays.items(), ARRAYS_MARK)

    def _save_over_unmarked(self, path: PathLike, found: set[str]) -> None:
        """Neither the file's arrays nor the run's may be lost."""
        if found != set(self.arrays):
            self._write_arrays(spare := unused_name(path, "new"))
            rule = f"{os.fspath(path)} holds other arrays and is kept, so this run's are in {spare}"
            raise InputError(rule, "rename that file, and choose another path for the next run")
        # It is probably an older output, but it could be a user's reference.
        with atomic_write(spare := unused_name(path, "old")) as copy, open(path, "rb") as original:
            shutil.copymode(path, copy.name)
            shutil.copyfileobj(original, copy)
        self._write_arrays(path)
        warn(f"{os.fspath(path)} was not marked as an output, so what it held is kept in {spare}")

    def write_report(self, path: PathLike) -> None:
        """Write the profile as one HTML page that needs no network."""
        if self.profile is None or self._outline is None:
            raise InputError("this run has no profile to report", "run it with profile=True")
        REPORT.write(path, report_page(self, self.profile, self._outline).encode())

    def write_trace(self, path: PathLike) -> None:
        """Write the events of the traced PEs as a JSON file that Perfetto opens."""
        if self.profile is None or not self.profile._is_traced:
            raise InputError("this run has no trace", 'run it with trace_pes=[(x, y), ...] or "auto"')
        with TRACE.open(path) as file:
            write_trace(self.profile, file)
        if not len(self.profile.events):
            fix = f"trace cycles below {self.cycles:,}, where the run ended"
            warn(f"{os.fspath(path)} holds no events", fix)
        elif (cycle := self.profile.traced_until) is not None:
            rule = f"the trace is full, and lacks events from cycle {cycle:,} of {self.cycles:,}"
            warn(rule, "trace fewer PEs, or choose the cycles")

    def _repr_html_(self) -> str:
        facts = {"PEs": self.pes, "cycles": self.cycles, "wavelet hops": self.wavelet_hops}
        if self.copy_cycles:
            facts |= {"kernel cycles": self.kernel_cycles, "copy cycles": self.copy_cycles}
        texts = {name: f"{value:,}" for name, value in facts.items()}
        if wafers := wafers_in_use(self):
            texts["in use"] = wafers
        table = result_html(self, texts)
        return table + parts_html(profile_parts(self.profile) if self.profile else [])


def plain(value: Any, strict: bool = False) -> Any:
    """Built-in types only. JSON has no NaN or infinity, so `strict` turns them into None."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {_text(key): plain(item, strict) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, strict) for item in value]
    if strict and isinstance(value, float) and not math.isfinite(value):
        return None
    return value if isinstance(value, int | float | None) else _text(value)


def _text(value: object) -> str:
    """A path loses this computer's folders, also where a program holds it as a string."""
    text = os.fsdecode(value) if isinstance(value, os.PathLike) else str(value)
    is_path = os.path.isabs(text) and os.path.isdir(os.path.dirname(text).rstrip(os.sep))
    return public_path(text) if is_path or isinstance(value, os.PathLike) else text


def flattened(tree: Mapping[str, Any], prefix: str = "", *, keep_empty: bool = False) -> dict[str, Any]:
    """The leaves of nested dicts, with names like `levels.first`."""
    leaves: dict[str, Any] = {}
    for name, value in tree.items():
        if isinstance(value, dict) and (value or not keep_empty):
            leaves |= flattened(value, f"{prefix}{name}.", keep_empty=keep_empty)
        else:
            leaves[prefix + name] = value
    return leaves
