"""wsesim copy"""

import os
import stat
from pathlib import Path

from wsesim.cli.output import show
from wsesim.cli.parser import Parser
from wsesim.errors import InputError, quoted, suggest
from wsesim.runs.bundled import bundled_folder, bundled_folders, bundled_programs
from wsesim.sdk.folders import copy_files, files_in


def main(parser: Parser, words: list[str]) -> None:
    bundled = bundled_programs() | bundled_folders()
    parser.add_argument("name", metavar="NAME", help=", ".join(sorted(bundled)))
    name = parser.parse(words).name
    if (original := bundled.get(name.removesuffix(".py"))) is None:
        raise InputError(f"there is no bundled program {quoted(name)}", suggest(name, bundled))
    if os.path.lexists(original.name):
        raise InputError(f"{original.name} is there already", "move it away, or work in another folder")
    if original.is_dir():
        files = [os.path.join(original.name, file) for file in files_in(original)]
    else:
        files = [original.name]
    copy_files(bundled_folder(), files, Path())
    for file in files:  # the installation may be read-only
        os.chmod(file, os.stat(file).st_mode | stat.S_IWUSR)
    show([f"Wrote {original.name}"])
