"""Reusable PE code, written in the DSL. A kernel uses a library by holding it as an attribute."""

from wsesim.lib.broadcast import AnyRootBroadcast, Broadcast
from wsesim.lib.collectives import Collectives
from wsesim.lib.communicator import Communicator
from wsesim.lib.costs import Costs, routines
from wsesim.lib.halo import HaloExchange
from wsesim.lib.meters import Counter, Meter, Timer
from wsesim.lib.multigrid.cycle import Cycle
from wsesim.lib.multigrid.grid import Grid
from wsesim.lib.multigrid.smoothers import Chebyshev, Jacobi, RedBlack, Smoother
from wsesim.lib.multigrid.transfers import Transfer
from wsesim.lib.reduce import AllReduce, Reduce
from wsesim.lib.relays import RoutedExchange, StoringExchange
from wsesim.lib.scatter import Gather, Scatter
from wsesim.lib.stencil import Stencil

__all__ = [
    "AllReduce",
    "AnyRootBroadcast",
    "Broadcast",
    "Chebyshev",
    "Collectives",
    "Communicator",
    "Costs",
    "Counter",
    "Cycle",
    "Gather",
    "Grid",
    "HaloExchange",
    "Jacobi",
    "Meter",
    "RedBlack",
    "Reduce",
    "RoutedExchange",
    "Scatter",
    "Smoother",
    "Stencil",
    "StoringExchange",
    "Timer",
    "Transfer",
    "routines",
]
