"""The `fast` engine. It gives the results of `tick`, and saves work.

Timing depends on how full the buffers are, and seldom on what they hold. So the mesh is cut into patches
of 16 x 16 tiles, each tile is a lane, and each bit of the fabric's timing is a plane over those lanes.

- `nets` finds the *plain* routes, which never change and carry only data. `plain` steps them in planes,
  and `payloads` moves their words several at a time, past the routers, with `copies`.
- All other routes are *watched*. `watched` visits each lane in which something may happen, and `polling`
  does so for the threads on their queues.
- `threads` steps the vector operations on both kinds, and `rivals` settles who goes first.
- `cores` visits a tile when its `agenda` says so, and lets its core run ahead. `prefetching` brings the
  tile into the cache beforehand, and `native` turns hot `blocks` into the host's own instructions.
- `patches` is one cycle of all that, and `bands` shares the patches among the host's threads.
- `borders` joins the patches to those of other processes, through `mpi_calls`.
- `loading` fills the planes from the model's state, and `storing` puts them back.
"""
