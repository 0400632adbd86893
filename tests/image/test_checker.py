"""What no image may do, however it arrived."""

from dataclasses import replace

import pytest

from images import BY_HAND
from wsesim import InputError, Runtime, parse_image

INDEX = "add i32, r7, r7, 1"
BRANCH = "cycles=3, taken_cycles=6"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("RAMP, EAST, x=0", "RAMP, WEST, x=0", r"at PE \(0, 0\), the route of color 0 leads off the mesh"),
        ("WEST, RAMP, x=1", "WEST | NORTH, RAMP, x=1", "listens to several sides, which wse3 cannot do"),
        ("WEST, RAMP, x=1", "WEST, 0, x=1", "only one of rx and tx"),
        ("    place x=1\n", "", "no PE has the kernel Adder"),
        ("input 2, color=0", "input 2, color=5", "input queue 2 of Adder has a color without routes"),
        ("input 2, color=0", "input 2, color=0\ninput 3, color=0", "has the color of another queue"),
        ("input 2, color=0", "input 3, color=0", "`b`, outside its kernel's data, queues or registers"),
        ('"total", i32', '"total", i32, 20000', "80,016 bytes of data, and room for 44,976"),
        ('"total", i32', '"total", i32, address=18', "total is not aligned"),
        ("[100]", "[1, 2, 3]", "the initial values of x do not fit it"),
        ('r8, "x", r7', "r8, [16, 2], r7", "reaches past the kernel's 20 bytes"),
        ('memory("x"), r5', "memory([0, 5]), r5", "`a`, outside"),
        ('"multiply"', '"square_root"', "a function that vectors do not"),
        ("activate=8", "activate=9", "ends in a task that does not exist"),
        ("4, again", "4, send", "goes to an address outside its kernel's code"),
        ('"sum", sum', '"sum", send', "a task of Adder starts outside its code"),
        (INDEX, "add i32, r0, r7, 1", "writes register 0"),
        (INDEX, "activate 12", "activates no local task"),
        (INDEX, "print 0, r7", "names a message that does not exist"),
        (INDEX, "flush 3, 8", "names a queue that does not exist"),
        (INDEX, "here: jump here, cycles=0", "can go round in no time"),
        (INDEX, "jump r7, cycles=0", "returns in no time"),
        ("        end\n\nkernel", "\nkernel", "does not end or jump"),
    ],
)
def test_a_broken_rule_is_named(old, new, cause):
    with pytest.raises(InputError, match=f"the image is not valid: .*{cause}"):
        parse_image(BY_HAND.replace(old, new, 1))


def test_a_loop_in_no_time_must_count():
    def loop(step, other="spend"):
        body = f"top: {step}, cycles=0\n{other} cycles=0\nbranch r9, '<', 9, top, cycles=0\n{INDEX}"
        return parse_image(BY_HAND.replace(INDEX, body))

    loop("add i32, r9, r9, 1, exact=True")
    for step, other in (
        ("add i32, r9, r9, 1", "spend"),
        ("add i32, r9, r9, 1, exact=True", "add i32, r9, r0, 0,"),
    ):
        with pytest.raises(InputError, match="can go round in no time"):
            loop(step, other)


def test_the_runtime_checks_an_image_that_was_changed_in_memory():
    image = parse_image(BY_HAND)
    with pytest.raises(InputError, match="names a register past the 6"):
        Runtime(replace(image, registers=6))


def test_an_image_runs_only_with_the_costs_that_it_was_compiled_for():
    image = parse_image(BY_HAND)
    assert Runtime(image, overrides={"router.hop_cycles": 5}).machine["router.hop_cycles"] == 5
    changes = [{"overrides": {key: 2}} for key in ("core.alu_cycles", "compiler.unroll_instructions")]
    for settings in ({"machine": "wse2"}, {"machine": "bow"}, *changes):
        with pytest.raises(InputError, match="the image was compiled with"):
            Runtime(image, **settings)
    with pytest.raises(InputError, match="2 x 1 PEs do not fit"):
        Runtime(image, overrides={"mesh.width": 1})
