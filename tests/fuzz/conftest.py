import numpy as np
import pytest

from ipu.parts import on_a_tile
from wsesim.host.strips.strip import load_engines


def _nothing(self):
    pass


@pytest.fixture(autouse=True, scope="session")
def compiled_engines():
    """Compiling them would pass for a hang."""
    load_engines()
    on_a_tile(_nothing, x=np.zeros(1, np.float32))
