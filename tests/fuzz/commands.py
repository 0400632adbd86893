"""The command line as a target for `fuzz`."""

import io
import re
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

from wsesim import InputError, SimulationError
from wsesim.cli import main

STORED = Path(__file__).parents[1] / "stored"


def wsesim(*words):
    """Runs a command, and turns its exit status back into an error."""
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        status = main([str(word) for word in words])
    message = err.getvalue()
    assert status in (0, 1, 2), message
    # The command also refuses a program whose Python code raises, but the programs here are sound.
    assert not re.search(r"^error: (\S+ )?\w+Error\b", message, re.MULTILINE), message
    if status:
        raise (InputError if status == 2 else SimulationError)(message)
