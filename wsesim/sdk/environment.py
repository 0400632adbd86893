"""The environment in which a command finds the SDK's programs and its Python package."""

import os
import shlex
import sys
from pathlib import Path

from wsesim.sdk.session import STAND_INS, Session

# The scripts of SDK 2.10's SdkLayout tutorials have a placeholder where those of 1.4 start their host code.
_BASH_START = """\
if [ -f "$0" ] && grep -qs '^%python_sdk_paint' -- "$0"; then
  shopt -s expand_aliases
  alias %python_sdk_paint='cs_python run.py'
fi
"""


def environment_for(session: Session) -> dict[str, str]:
    """It writes the programs to the session's folder."""
    folder = Path(str(session.folder))
    tools = {
        "cslc": ["-m", "wsesim.cli.sdk_tools.cslc"],
        "cs_readelf": ["-m", "wsesim.cli.sdk_tools.cs_readelf"],
        "sdk_debug_shell": ["-m", "wsesim.cli.sdk_tools.sdk_debug_shell"],
        "cs_python": ["-S", str(Path(__file__).with_name("cs_python.py")), str(STAND_INS)],
    }
    (folder / "bin").mkdir()
    for name, words in tools.items():
        script = folder / "bin" / name
        script.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, "-P", *words])} "$@"\n')
        script.chmod(0o700)
    start = _BASH_START
    if os.path.isfile(users_start := os.environ.get("BASH_ENV", "")):
        start += f". {shlex.quote(os.path.abspath(users_start))}\n"
    (folder / "bash_start").write_text(start)
    return os.environ | {
        "BASH_ENV": str(folder / "bash_start"),
        **session.as_variables(),
        "PATH": os.pathsep.join([str(folder / "bin"), *os.get_exec_path()]),
        "PYTHONPATH": os.pathsep.join(filter(None, [str(STAND_INS), os.environ.get("PYTHONPATH")])),
    }
