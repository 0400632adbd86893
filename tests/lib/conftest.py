import random

import pytest

from wsesim.machine.mesh import CONSTANTS


def lopsided_constants(seed):
    """Most costs at their least and a few far above it, so that each seed lets other parts win the races."""
    rng = random.Random(seed)
    costs = {
        key: rng.randint(constant.low, min(constant.high, rng.choice([1, 1, 4, 32, 100])))
        for key, constant in CONSTANTS.items()
        if key.endswith("_cycles") and constant.kind is int
    }
    return costs | {
        "vector.paired_moves": rng.random() < 0.5,
        "router.buffer_words": rng.choice([2, 4, 32]),
        "router.burst_words": rng.choice([1, 3, 8]),
        "queues.input_words": [rng.choice([2, 4, 32]) for _ in range(8)],
        "queues.output_words": [rng.choice([2, 4, 32]) for _ in range(8)],
    }


@pytest.fixture(params=range(20, 32), ids="seed{}".format)
def random_constants(request):
    """Several of these hang a halo exchange that lets the activations of its send task merge."""
    return lopsided_constants(request.param)


@pytest.fixture(
    params=[(8, 8), (8, 4), (2, 9), (5, 7), (11, 3), (9, 1), (1, 6), (2, 2), (1, 1)],
    ids=lambda size: f"{size[0]}x{size[1]}",
)
def mesh(request):
    """A width and a height."""
    return request.param
