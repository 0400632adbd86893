"""Random machine constants."""

from wsesim.machine.spec import CONSTANTS

COLORS = 24
QUEUES = 8


def draw_constants(rng):
    """Small values, so that events often fall in the same cycle."""
    slowest = rng.choice([1, 3, 8])
    constants = {
        key: rng.randint(constant.low, slowest)
        for key, constant in CONSTANTS.items()
        if key.endswith("_cycles")
    }
    constants |= {key: rng.choice([1, 2, 4, 8]) for key in CONSTANTS if "width_" in key}
    constants |= {key: rng.random() < 0.5 for key, constant in CONSTANTS.items() if constant.kind is bool}
    constants |= {key: [] for key in CONSTANTS if key.startswith("host.reserved")}
    return constants | {
        "sram.banks": rng.choice([1, 2, 4, 8]),
        "sram.bank_bytes": rng.choice([2, 4, 8, 16]),
        "sram.bytes": 1 << 20,
        "core.first_local_task": 0,
        "core.microthreads": QUEUES,
        "router.colors": COLORS,
        "router.switch_colors": list(range(COLORS)),
        "router.hop_cycles": rng.choice([1, 2, 2, 3, 5, 9]),
        "router.credit_cycles": rng.choice([1, 2, 2, 3, 5, 9]),
        "router.buffer_words": rng.choice([2, 2, 3, 4, 7, 16]),
        "router.burst_words": rng.choice([1, 2, 3, 8, 8, 13]),
        "router.rest_cycles": rng.choice([0, 1, 1, 2, 5]),
        "queues.input_words": [rng.choice([2, 3, 4, 8]) for _ in range(QUEUES)],
        "queues.output_words": [rng.choice([2, 3, 4, 8]) for _ in range(QUEUES)],
        "host.launch_cycles": rng.choice([1, 7, 430]),
    }
