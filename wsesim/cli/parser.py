"""argparse, with mistakes reported like all others."""

from __future__ import annotations

import argparse
import re
from collections.abc import Sequence
from typing import Any, NoReturn

from wsesim.errors import InputError, suggest


class Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, description: str = "", **details: Any) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(
            prog, description=description, allow_abbrev=False, formatter_class=formatter, **details
        )
        self._negative_number_matcher = re.compile(r"-\.?\d")  # before Python 3.14, -1e-3 is an option

    @property
    def flags(self) -> list[str]:
        return list(self._option_string_actions)

    def takes_value(self, flag: str) -> bool:
        return self._option_string_actions[flag].nargs != 0

    def parse(self, words: Sequence[str]) -> argparse.Namespace:
        # Ahead of argparse, which would first complain of what a misspelt option leaves missing.
        for word in words[: words.index("--")] if "--" in words else words:
            flag = word.partition("=")[0]
            if re.fullmatch(r"--?[^\W\d][\w-]*", flag) and flag not in self.flags:
                longer = [known for known in self.flags if known.startswith(flag)]
                raise InputError(f"there is no option {flag:.80}", suggest(flag, longer or self.flags))
        return self.parse_args(words)

    def error(self, message: str) -> NoReturn:
        raise InputError(message.removeprefix("argument ")[:1000], f"see `{self.prog} --help`")
