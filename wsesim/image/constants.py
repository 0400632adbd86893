"""The machine's constants as a record that compiled code reads."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from wsesim.image.records import I32, U32, Flag, Record
from wsesim.machine.spec import Constant, Machine

_FIELD_TYPES = {int: I32, bool: Flag, list: U32}  # a list becomes a bit for each of its numbers


class MachineConstants(Record):
    """A subclass has a field for each row of its `table` with `in_engine`, named by what follows the dot."""

    _keys: ClassVar[dict[str, str]]  # by field

    def __init_subclass__(cls, table: Mapping[str, Constant]) -> None:
        cls._keys = {}
        for key, constant in table.items():
            if constant.in_engine and cls._keys.setdefault(key.rpartition(".")[2], key) != key:
                raise TypeError(f"{key} needs another name, since the engine has such a field already")
        fields = {name: _FIELD_TYPES[table[key].kind] for name, key in cls._keys.items()}
        cls.__annotations__ = fields | cls.__annotations__
        super().__init_subclass__()

    @classmethod
    def fill(cls, record: np.ndarray, machine: Machine) -> None:
        for name, key in cls._keys.items():
            value = machine[key]
            record[name] = sum(1 << bit for bit in set(value)) if isinstance(value, list) else value

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> int: ...
