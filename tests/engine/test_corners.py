"""Images on which the engines could easily differ, and which no compiler is likely to make."""

from unittest import mock

import pytest

from wsesim import Runtime, SimulationError, parse_image

ONE_PE = """\
image 1
{constants}
mesh 1, raw=True
route 0, RAMP, RAMP
route 1, RAMP, RAMP
kernel "Corner"
    place
    symbol "seen", u32
    symbol "fifo", u32, 5
    input 2, color=0
    output 3, color=1
    input 3, color=1
    output 2, color=0
    task 8, "note", note
    teardown_task [1], note
    export "go", go
    export "again", again
note:   timestamp u32, r6
        store_32 r6, "seen", 0
        release_host
        end
go:     spend cycles=5
{go}
again:  spend cycles=0
{again}
"""


def outcome(engine, go, again="release_host\nend", overrides=None):
    constants = "\n".join(f'set "{key}", {value}' for key, value in (overrides or {}).items())
    runtime = Runtime(parse_image(ONE_PE.format(constants=constants, go=go, again=again)), engine=engine)
    try:
        runtime.launch("go")
        runtime.launch("again")
    except SimulationError as error:
        return str(error)
    return runtime.cycles, runtime.read("seen").item(), runtime.counters()["merged_activations"].item()


def test_no_task_starts_in_the_cycle_in_which_another_ends():
    code = "activate 8\nend cycles=0"
    assert outcome("fast", code) == outcome("tick", code)


def test_no_thread_moves_in_the_cycle_of_its_issue():
    code = 'vector u32, "move", queue(2, 1), r0, thread=2, activate=8, cycles=0\nend'
    at_once = {"vector.start_cycles": 0}
    assert outcome("fast", code, overrides=at_once) == outcome("tick", code, overrides=at_once)


def test_a_launch_waits_for_a_wavelet_that_the_last_one_left_under_way():
    go = 'release_host\nvector u32, "move", queue(2, 1), r0\nend'
    again = 'vector u32, "move", memory("seen"), queue(2, 1)\nactivate 8\nend'
    hasty = {"host.launch_cycles": 1, "router.to_core_cycles": 8}
    assert outcome("fast", go, again, hasty) == outcome("tick", go, again, hasty)


@pytest.mark.parametrize(
    "code", ["multiply u32, r7, r6, 1, exact=True", "resume r7, r6\nshift_right u32, r7, r7, 8"]
)
def test_machine_code_treats_a_large_unsigned_number_as_the_model_does(code):
    code = f'add u32, r6, r0, 0x80000001\n{code}\nstore_32 r7, "seen", 0\nrelease_host\nend'
    with (
        mock.patch("wsesim.engine.drivers._NATIVE_AFTER", 0),
        mock.patch("wsesim.engine.fast.translations._keep"),
    ):
        assert outcome("fast", code) == outcome("tick", code)


def test_an_exact_product_of_unsigned_numbers_faults_only_if_it_is_too_large():
    code = 'add u32, r6, r0, 0xFFFFFFFF\nmultiply u32, r7, r6, {}, exact=True\nstore_32 r7, "seen", 0\n'
    assert outcome("tick", code.format(1) + "release_host\nend")[1] == 0xFFFFFFFF
    assert "does not fit in u32" in outcome("tick", code.format("r6") + "release_host\nend")


@pytest.mark.parametrize(
    "activation",
    ["activate 29", 'vector u32, "move", queue(2, 0), r0, thread=2, activate=29'],
)
@pytest.mark.filterwarnings("ignore:.*merged")
def test_the_core_activates_the_teardown_task_after_the_router_has(activation):
    teardown = 3 << 22 | 1 << 24
    code = f'vector u32, "move", queue(3, 1), {teardown}, control=True\nspend cycles=50\n{activation}\n'
    code += 'spend cycles=9\nvector u32, "move", memory("seen"), r0\nend'
    assert outcome("fast", code) == outcome("tick", code)


@pytest.mark.filterwarnings("ignore:.*never received")
def test_a_thread_fills_a_fifo_by_writing_its_count():
    code = """
        vector u32, "move", queue(3, 1), fifo([4, 1], 8, 1), thread=3, activate=8
        vector u32, "move", memory("fifo", 2, 12, 0), queue(2, 12), thread=2
        vector u32, "move", queue(2, 12), 1, thread=4
        end"""
    assert outcome("fast", code) == outcome("tick", code)
