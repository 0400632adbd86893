import pytest

from wsesim import Kernel, Layout, Runtime
from wsesim.machine.mesh import CONSTANTS

# All PEs start together, and every color, queue and task is free to use.
BARE = {"host.skew_x_cycles": 0, "host.skew_y_cycles": 0} | {
    key: [] for key in CONSTANTS if key.startswith("host.reserved")
}


@pytest.fixture(params=["fast", "tick"])
def simulate(request):
    """Launches `main` on a layout or on one kernel, and returns the runtime."""

    def launch(layout, overrides=None):
        if isinstance(kernel := layout, Kernel):
            layout = Layout(1)
            layout.place(kernel)
        runtime = Runtime(layout, overrides=BARE | (overrides or {}), engine=request.param, max_cycles=10**7)
        runtime.launch("main")
        return runtime

    return launch
