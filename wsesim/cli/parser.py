"""argparse, with mistakes reported like all others."""

import argparse
import re
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from wsesim.errors import InputError, quoted, suggest

_FLAG = re.compile(r"--?[^\W\d][\w-]*")
_NEGATIVE_NUMBER = re.compile(r"-\.?\d")


class Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, description: str = "", **details: Any) -> None:
        self.flags: dict[str, int | str | None] = {}  # with the `nargs` of each
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(
            prog, description=description, allow_abbrev=False, formatter_class=formatter, **details
        )

    def add_argument(self, *names: str, **details: Any) -> argparse.Action:
        return self._noted(super().add_argument(*names, **details))

    def group(self, title: str) -> Callable[..., argparse.Action]:
        """An `add_argument` whose options stand under this title in the help."""
        group = self.add_argument_group(title)
        return lambda *names, **details: self._noted(group.add_argument(*names, **details))

    def _noted(self, action: argparse.Action) -> argparse.Action:
        self.flags |= dict.fromkeys(action.option_strings, action.nargs)
        return action

    def takes_value(self, flag: str) -> bool:
        return self.flags.get(flag, 0) != 0

    def parse(self, words: Sequence[str]) -> argparse.Namespace:
        end = words.index("--") if "--" in words else len(words)
        for word in words[:end]:
            self._check_known(word.partition("=")[0])
        return self.parse_args([*self._with_safe_numbers(words[:end]), *words[end:]])

    def _check_known(self, flag: str) -> None:
        """Ahead of argparse, which would first complain of what a misspelt option leaves missing."""
        if _FLAG.fullmatch(flag) and flag not in self.flags:
            longer = [known for known in self.flags if known.startswith(flag)]
            raise InputError(f"there is no option {flag:.80}", suggest(flag, longer or self.flags))

    def _with_safe_numbers(self, words: Sequence[str]) -> list[str]:
        """Before Python 3.14, argparse takes -1e-3 for an option, unless it follows = or a space."""
        safe: list[str] = []
        for word in words:
            follows_a_flag = safe and self.flags.get(safe[-1], 0) is None  # that takes a single value
            if not _NEGATIVE_NUMBER.match(word):
                safe.append(word)
            elif follows_a_flag:
                safe[-1] += f"={word}"
            else:
                safe.append(f" {word}")
        return safe

    def error(self, message: str) -> NoReturn:
        raise InputError(message.removeprefix("argument ")[:1000], f"see `{self.prog} --help`")


def pair(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"\s*(\d{1,9})\s*,\s*(\d{1,9})\s*", text)):
        raise argparse.ArgumentTypeError(f"{quoted(text)} is not two whole numbers, like 8,3")
    return int(match[1]), int(match[2])
