"""`fast` against `tick`, on random raw images."""

import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from random_images import Case, compare
from random_images.runs import Run
from wsesim.engine.fabric import Fabric
from wsesim.engine.jit.planes import SIDE
from wsesim.engine.wafer import Wafer
from wsesim.image.checker import check_image
from wsesim.image.isa import MAIN_THREAD, Completion, Op, Option, Place, Setting

SEEDS = range(300)


@pytest.mark.parametrize("first", SEEDS[::50])
def test_fast_equals_tick(first):
    for seed in range(first, first + 50):
        assert not compare(Case(seed))[1], f"seed {seed}"


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(1_000_734, id="a plain thread ends as an irregular one moves"),
        pytest.param(1_028_130, id="a FIFO and the router both activate the teardown task"),
        pytest.param(1_074_224, id="the wafer rests just before a thread starts"),
    ],
)
def test_rare_races(seed):
    assert not compare(Case(seed))[1]


@pytest.mark.parametrize("seed", range(4))
def test_fast_equals_tick_on_several_threads(seed):
    assert not compare(Case(seed, large=True))[1]


def test_a_processor_without_wide_vectors_agrees():
    settings = {
        "WSESIM_CPU": "generic",
        "PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[1]), *sys.path]),
    }
    command = [sys.executable, "-m", "random_images", "0", "40"]
    outcome = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert outcome.returncode == 0 and "pause" in outcome.stdout, outcome.stdout + outcome.stderr


def test_the_comparison_sees_a_wrong_word_in_a_buffer(monkeypatch):
    def run_and_spoil(run, *arguments, run_to=Run.run_to):
        run_to(run, *arguments)
        run.wafer.slots["payload"] ^= type(run.engine).__name__ == "Fast"

    monkeypatch.setattr(Run, "run_to", run_and_spoil)
    assert any("buffers.payload" in str(compare(Case(seed))[1]) for seed in range(5))


def test_the_images_are_valid():
    for seed in SEEDS[:40]:
        check_image(Case(seed).image)


def test_the_sample_is_run_in_every_way():
    cases = [*map(Case, SEEDS)]
    assert len({(case.engines, case.is_profiled) for case in cases}) == 8
    assert sum(case.is_native for case in cases) >= 3
    assert sum(case.has_odd_links for case in cases) >= 20


def features(case):
    """What a run has really done, and not only what its code holds."""
    case.is_profiled = True
    run, image = Run(case, "tick"), case.image
    for round in case.rounds:
        run.send(round)
        run.run_to(run.cycles + round.cycles)
    tiles, routes = run.wafer.tiles, run.wafer.routes
    has_run = run.profile.arrays["by_line"].any(axis=(0, 1))[run.profile.column_of[:, 4:6]]
    code = image.code[(has_run & (run.profile.column_of[:, 4:6] != 0)).any(axis=1)]
    yield from (f"op {Op(op).name}" for op in code["op"])
    yield from (f"setting {target}" for target in code["target"][code["op"] >= Op.READ_SETTING])
    for operation in image.vector_operations[code["target"][code["op"] == Op.VECTOR]]:
        places = [Place(operation[role]["place"]) for role in ("destination", "a", "b")]
        yield from (f"option {option.name}" for option in Option(int(operation["options"])))
        yield from (f"place {place.name}" for place in places)
        yield from (name for name in ("packed", "control", "may_stop") if operation[name])
        yield f"completion {Completion(operation['completion']).name}"
        yield from ["two inputs"] * (places[1:] == [Place.QUEUE] * 2)
        yield from ["main thread"] * int(operation["thread"] == MAIN_THREAD and Place.QUEUE in places)
    is_plain = np.moveaxis(Fabric(Wafer(image, case.machine), 0)._stops["ring"] != 0, 0, -1)
    hops = run.profile.arrays["hops"]
    plain, watched = ((hops * lanes[..., np.newaxis]).any(axis=2) for lanes in (is_plain, ~is_plain))
    has_moved = routes["ready"] > 0
    happened = {
        "plain words": plain,
        "watched words": watched,
        "both on a link": plain & watched,
        "plain words between patches": plain[:, SIDE:, 0][:, :1].any() or plain[SIDE:, :, 2][:1].any(),
        "watched words between patches": watched[:, SIDE:, 0][:, :1].any() or watched[SIDE:, :, 2][:1].any(),
        "multicast": has_moved & (np.bitwise_count(routes["outputs"]) > 1),
        "several inputs": has_moved & (np.bitwise_count(routes["inputs"]) > 1),
        "switch": [
            (routes["switch"]["position"][..., c] != s["position"]).any() for c, s in image.switches.items()
        ],
        "filter": has_moved & routes["is_filtered"],
        "swap": has_moved[..., list(image.swaps)],
        "stream": run.wafer.streams["done"],
        "NaN": tiles["nan"]["pc"],
        "overwrite": tiles["overwrite"]["pc"],
        "shared datapath": tiles["shared_until"],
        "merged activation": tiles["merged"],
        "fault": run.has_faulted,
        "rest": run.is_at_rest,
    }
    yield from (name for name, where in happened.items() if np.any(where))


def test_the_sample_reaches_all_that_the_machine_has():
    reached = Counter(feature for seed in SEEDS for feature in set(features(Case(seed))))
    wanted = {
        *(f"op {op.name}" for op in Op if op != Op.FAIL),
        *(f"setting {setting.value}" for setting in Setting),
        *(f"option {option.name}" for option in Option),
        *(f"place {place.name}" for place in Place),
        *(f"completion {completion.name}" for completion in Completion),
        *("packed", "control", "may_stop", "two inputs", "main thread", "several inputs", "fault"),
    }
    assert sorted(wanted - reached.keys()) == []
    for often in (
        *(
            "plain words",
            "watched words",
            "both on a link",
            "multicast",
            "switch",
            "filter",
            "swap",
            "stream",
        ),
        *("plain words between patches", "watched words between patches", "rest"),
        *("NaN", "overwrite", "shared datapath", "merged activation"),
    ):
        assert reached[often] >= 10, often
