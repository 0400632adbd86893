"""The `mpi` engine: `fast` on a strip of the mesh in each process. Only this package imports mpi4py."""
