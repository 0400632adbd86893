"""`fast` against `tick`, on random CSL whose pointers meet the memory that its transfers use."""

import random

import numpy as np
import pytest

from csl_row import compile_row, route
from wsesim import Runtime

WORDS, TURNS = 96, 3
PROGRAM = """
export var data: [{words}]f32;
export var turns: [4]u16;
var seen: u32;
var pointer: [*]f32 = &data;
const ids = [4]local_task_id{{ {ids} }};
fn view(offset: u16, n: u16) mem1d_dsd {{
  return @get_dsd(mem1d_dsd, .{{ .base_address = &pointer[offset], .extent = n }});
}}
fn aim() void {{ pointer = @ptrcast([*]f32, &data[@as(u16, seen + @bitcast(u32, pointer[3])) & 15]); }}
{streams}
fn main() void {{ {starts} }}
"""
STREAM = """
const dsd{n} = @get_dsd(fab{way}_dsd,
    .{{ .fabric_color = c[{color}], .extent = {words}, .{way}put_queue = @get_{way}put_queue({queue}) }});
fn start{n}() void {{ {operation},
    .{{ .async = true, .activate = ids[{n}], .ut_id = @get_ut_id({n} + 2) }}); }}
task done{n}() void {{ {before} turns[{n}] += 1; if (turns[{n}] < {turns}) start{n}(); {after} }}
comptime {{
  @bind_local_task(done{n}, ids[{n}]);
  @initialize_queue(@get_{way}put_queue({queue}), .{{ .color = c[{color}] }});
}}
"""


def statements(rng):
    def one():
        i, j, n = rng.randrange(40), rng.randrange(40), rng.randint(1, 30)
        return rng.choice(
            [
                "aim();",
                f"pointer[{i}] = pointer[{j}] + 1.0;",
                f"seen += @bitcast(u32, data[{i}]);",
                f"for (@range(u16, {n})) |k| pointer[k + {i}] += data[{j}];",
                f"@fadds(view({i}, {n}), view({j}, {n}), 0.5);",
            ]
        )

    return " ".join(one() for _ in range(rng.randrange(3)))


def stream(rng, n, words):
    """The first two send and receive eastwards, and the others westwards."""
    first, second = (f"view({rng.randrange(40)}, {words})" for _ in range(2))
    sends = [f"@fmovs(dsd{n}, {first}", f"@fadds(dsd{n}, {first}, {second}"]
    receives = [f"@fmovs({first}, dsd{n}", f"@fadds({first}, {second}, dsd{n}"]
    way, operation = ("in", rng.choice(receives)) if n % 2 else ("out", rng.choice(sends))
    parts = {"before": statements(rng), "after": statements(rng), "operation": operation}
    return STREAM.format(n=n, way=way, color=n // 2, queue=2 + n // 2, words=words, turns=TURNS, **parts)


def draw_image(rng):
    """Each end of a row multicasts to all other PEs."""
    width, lengths = rng.choice([2, 3, 18]), [rng.randint(1, 40) for _ in range(2)]
    layout = ""
    for x in range(width):
        for color, hops, back, forth in ((0, x, "WEST", "EAST"), (1, width - 1 - x, "EAST", "WEST")):
            onward = "RAMP" if hops == width - 1 else f"RAMP, {forth}"
            layout += route(x, color, back, onward) if hops else route(x, color, "RAMP", forth)
    roles = "x == 0", "x != 0", f"x == {width - 1}", f"x != {width - 1}"
    code = PROGRAM.format(
        words=WORDS,
        ids=", ".join(f"@get_local_task_id({10 + n})" for n in range(4)),
        streams="".join(stream(rng, n, lengths[n // 2]) for n in range(4)),
        starts=" ".join(f"if ({roles[n]}) start{n}(); {statements(rng)}" for n in rng.sample(range(4), 4)),
    )
    return compile_row(code, width, layout)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.filterwarnings("ignore:(?s).*has yet to (send|receive)")
def test_fast_equals_tick(seed, scratch_folder):
    image, outcomes = draw_image(random.Random(seed)), []
    for engine in ("tick", "fast"):
        with Runtime(image, engine=engine) as runtime:
            runtime.write("data", np.random.default_rng(seed).random((1, image.width, WORDS), np.float32))
            runtime.launch("go")
        counters = {name: counts.tolist() for name, counts in runtime.counters().items()}
        outcomes.append((runtime.cycles, runtime.digest(), counters))
        assert runtime.read("turns").sum() == 2 * TURNS * image.width
    assert outcomes[0] == outcomes[1]
