"""The command line as a target for `fuzz`."""

import io
import re
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

from fuzz.mutations import spoil_tokens
from wsesim import InputError, SimulationError
from wsesim.cli import main
from wsesim.cli.failures import exit_status

STORED = Path(__file__).parents[1] / "stored"


def spoil_words(rng, words):
    """A command line in which one word is spoilt, and holds only what a process can be given."""
    at = rng.randrange(len(words))
    word = re.sub("[\0\ud800]", "", spoil_tokens(rng, words[at]))
    return [*words[:at], *rng.choice(([word], word.split("=", 1))), *words[at + 1 :]]


def wsesim(*words):
    _run(main, words)


def tool(module, *words):
    """One of the SDK's programs."""
    _run(lambda texts: exit_status(lambda: module.main(texts)), words)


def _run(command, words):
    """Turns the exit status back into an error."""
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        status = command([str(word) for word in words])
    message = err.getvalue()
    assert status in (0, 1, 2), message
    # The command also refuses a program whose Python code raises, but the programs here are sound.
    assert not re.search(r"^error: (\S+ )?\w+Error\b", message, re.MULTILINE), message
    if status:
        raise (InputError if status == 2 else SimulationError)(message)
