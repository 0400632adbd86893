"""`sdk_debug_shell`, as `wsesim sdk` puts it on the path. Scripts use it to compile."""

import sys

from wsesim.cli.failures import exit_status
from wsesim.cli.sdk_tools import cslc
from wsesim.errors import InputError


def main(words: list[str]) -> None:
    if words[:1] != ["compile"]:
        raise InputError(
            "of the commands of sdk_debug_shell, wsesim has only `compile`",
            "run host code with cs_python, and look at a run with `wsesim sdk --report` or `--trace`",
        )
    cslc.main(words[1:])


if __name__ == "__main__":
    sys.exit(exit_status(lambda: main(sys.argv[1:])))
