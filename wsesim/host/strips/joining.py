"""Where the processes of MPI part ways. Any run passes here, so this imports little."""

import os

RELAY = "WSESIM_MPI_RELAY"  # the variable that names a socket to the first process, for host code outside it


def leave_to_the_first(engine: object) -> None:
    """Only the first process returns from this. The others serve it, and end when it does."""
    if engine == "mpi" and RELAY not in os.environ:
        from wsesim.host.strips.processes import join

        join()
