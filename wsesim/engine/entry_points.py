"""The compiled functions that Python calls. An edit to anything that this file imports costs a compile."""

from __future__ import annotations

from wsesim.engine.fast.bands import earliest_work, open_window, run_alone, share_window
from wsesim.engine.fast.borders import hear_all
from wsesim.engine.fast.loading import heed_host, load
from wsesim.engine.fast.nets import find_nets
from wsesim.engine.fast.storing import store
from wsesim.engine.jit.library import Library
from wsesim.engine.model.banks import clash_cycles
from wsesim.engine.model.tasks import close_accounts
from wsesim.engine.tick import run_tick

LIBRARY = Library(__file__)

tick = LIBRARY.entry_point(run_tick)
count_waits = LIBRARY.entry_point(close_accounts)
count_clashes = LIBRARY.entry_point(clash_cycles)

nets = LIBRARY.entry_point(find_nets)
load_planes = LIBRARY.entry_point(load)
store_planes = LIBRARY.entry_point(store)
heed = LIBRARY.entry_point(heed_host)
next_work = LIBRARY.entry_point(earliest_work)
next_window = LIBRARY.entry_point(open_window)
alone = LIBRARY.entry_point(run_alone)
shared = LIBRARY.entry_point(share_window)
hear_borders = LIBRARY.entry_point(hear_all)
