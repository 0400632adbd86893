"""The start of a worker process. It answers the messages on its standard input, until that is closed."""

from __future__ import annotations

import os
import pickle
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any, BinaryIO

from wsesim.sweeps.inputs import Watch

GRACE_SECONDS = 300  # for a last checkpoint


def main() -> None:
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    with suppress(OSError):  # if memory runs out, Linux should end this process and not the sweep
        Path("/proc/self/oom_score_adj").write_text("1000")
    watch = Watch()
    from wsesim.sweeps.bench import Bench  # only now, so that the simulator is watched as it loads

    def send(message: object) -> None:
        with suppress(OSError):  # the sweep is gone, and `_listen` deals with that
            pickle.dump(message, outgoing)
            outgoing.flush()

    messages: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=(incoming, messages), daemon=True).start()
    try:
        bench = Bench(messages.get(), watch)
        while True:
            job = messages.get()
            send(bench.describe() if job is None else bench.run(job, progress=send))
    except KeyboardInterrupt:  # SIGTERM, after the checkpoint. Python would wait for the engine's threads.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        os.kill(os.getpid(), signal.SIGTERM)


def _listen(incoming: BinaryIO, messages: SimpleQueue[Any]) -> None:
    """However the sweep ends, its end of the pipe closes, so no worker outlives it."""
    try:
        while True:
            messages.put(pickle.load(incoming))
    except (EOFError, pickle.UnpicklingError):
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(GRACE_SECONDS)
    except Exception as error:
        print(f"this worker's wsesim does not understand the sweep's: {error}", file=sys.stderr)
    os._exit(1)
