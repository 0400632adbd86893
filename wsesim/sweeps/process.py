"""A worker process, as the sweep sees it."""

from __future__ import annotations

import io
import os
import pickle
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Any, cast

from wsesim.errors import InputError
from wsesim.sweeps.jobs import IN_A_WORKER, Job, Origin, Outcome

_START = "import sys; sys.path[:] = sys.argv[1:]; from wsesim.sweeps.worker import main; main()"


class Worker:
    """Its messages arrive in `inbox` as (worker, message): cycles reached, and answers.

    A worker that dies answers with a crashed `Outcome`.
    """

    def __init__(self, origin: Origin, inbox: Inbox) -> None:
        self.is_alive = True
        self._last_words = ""
        path = [*origin.search_path, str(Path(__file__).absolute().parents[2])]
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-u", "-c", _START, *path],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=origin.cwd if os.path.isdir(origin.cwd) else None,
                env=os.environ | {IN_A_WORKER: "1", "PYTHONIOENCODING": "utf-8:backslashreplace"},
                start_new_session=True,  # Ctrl-C is for the sweep, which then stops its workers in order
            )
        except OSError as error:
            raise InputError(f"cannot start a worker process: {error.strerror}", "use fewer jobs") from None
        self._requests = cast(IO[bytes], self._process.stdin)
        self._relay = threading.Thread(target=self._pass_on_output, daemon=True)
        self._relay.start()
        threading.Thread(target=self._listen, args=(inbox,), daemon=True).start()
        self.send(origin)

    def send(self, message: Origin | Job | None) -> None:
        """None asks for the program's `Description`."""
        with suppress(OSError):  # it has died, and `_listen` says so
            pickle.dump(message, self._requests)
            self._requests.flush()

    def stop(self) -> None:
        """The worker saves its point in a checkpoint, and ends."""
        self.is_alive = False
        with suppress(OSError):
            self._requests.close()

    def kill(self) -> None:
        self._process.kill()
        self.stop()
        self._process.wait()

    def wait(self) -> None:
        self._process.wait()
        self._relay.join(1)  # a child of the program may hold the pipe open

    def _listen(self, inbox: Inbox) -> None:
        with cast(IO[bytes], self._process.stdout) as answers, suppress(EOFError, pickle.UnpicklingError):
            while True:
                inbox.put((self, pickle.load(answers)))
        self.is_alive = False
        self.wait()
        inbox.put((self, _crash(self._process.returncode, self._last_words)))

    def _pass_on_output(self) -> None:
        """Through `sys.stderr`, which keeps it above a progress bar and inside a notebook."""
        with io.TextIOWrapper(cast(IO[bytes], self._process.stderr), "utf-8", "replace") as lines:
            for line in lines:
                self._last_words = line.strip() or self._last_words
                with suppress(OSError, ValueError, AttributeError):
                    sys.stderr.write(line)


Inbox = SimpleQueue[tuple[Worker, Any]]


def _crash(status: int, last_words: str) -> Outcome:
    how = f"ended with status {status}"
    if status < 0:
        how = f"was ended by signal {-status} ({signal.strsignal(-status)})"
    was_killed = status == -9
    if was_killed:
        how += ", perhaps for lack of memory"
    elif last_words:
        how += f"; its last line was: {last_words:.200}"
    return Outcome("crashed", error=f"the worker {how}", lacked_memory=was_killed, spent=True)
