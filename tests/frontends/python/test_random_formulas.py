"""Random vector statements on overlapping slices, against NumPy on one element at a time."""

import random
from unittest import mock

import numpy as np
import pytest

from pe_code import cell, kernel_text, place
from wsesim import Runtime

LENGTH = 640
ON_ANY = ["({} + {})", "({} - {})", "({} * {})", "np.maximum({}, {})", "(-{})"]
FORMS = {
    "f32": [*ON_ANY, "abs({})", "np.minimum({}, {})", "f32(f16({}))", "({} + 0.5 * {})"],
    "i16": [*ON_ANY[:2], *ON_ANY, "({} ^ {})", "({} >> 2)", "i16(i32({}))", "({} << 3)"],
    "i32": [*ON_ANY, "({} & {})", "({} - 3 * {})", "({} // 5)", "i32(i16({}))"],
}
NAMES = {"np": np, "f16": np.float16, "f32": np.float32, "i16": np.int16, "i32": np.int32}


def random_statement(rng, type):
    """Its PE code, its text for element i, and its length. `zero` is known only at run time."""
    length = rng.choice([1, 6, 24, 300])

    def vector():
        name, stride = rng.choice("xxy"), rng.choice([1, 1, 2, -1])
        start = rng.choice([0, 1, 2, 30]) + (LENGTH // 2 if stride < 0 else 0)
        numbers = ", ".join(f"{n}{rng.choice(['', '', ' + zero'])}" for n in (start, length, stride))
        holder = rng.choice([f"self.{name}", f"self.to_{name}"])
        return f"pe.view({holder}, {numbers})", f"{name}[{start} + i * {stride}]"

    def formula(depth):
        if not depth:
            return vector()
        form = rng.choice(FORMS[type])
        parts = [formula(rng.randrange(depth)) for _ in range(form.count("{}"))]
        return [form.format(*texts) for texts in zip(*parts, strict=True)]

    (to, element), (code, text) = vector(), formula(3)
    return f"{to}[:] = {code}", f"{element} = {text}", length


@pytest.mark.filterwarnings("ignore::wsesim.ProgramWarning")
@pytest.mark.parametrize("seed", range(3))
def test_random_statements(seed):
    rng, type = random.Random(seed), list(FORMS)[seed % 3]
    statements = [random_statement(rng, type) for _ in range(12)]
    init = f"self.x, self.y = array({type}, {LENGTH}), array({type}, {LENGTH})\n"
    init += f"self.to_x, self.to_y = descriptor({type}, self.x), descriptor({type}, self.y)"
    methods = "".join(
        f"@export\ndef do{number}(self, zero: i16):\n    {code}\n    pe.release_host()\n"
        for number, (code, _, _) in enumerate(statements)
    )
    fast = place(cell(kernel_text(init, methods=methods))["K"]())
    tick = Runtime(fast.image, engine="tick")
    for number, (code, text, length) in enumerate(statements):
        x, y = np.random.default_rng(number).integers(-4, 5, (2, LENGTH)).astype(NAMES[type])
        with (
            mock.patch("wsesim.engine.drivers._NATIVE_AFTER", 0),
            mock.patch("wsesim.engine.fast.translations._keep"),
        ):
            for runtime in fast, tick:
                runtime.write("x", x)
                runtime.write("y", y)
                runtime.launch(f"do{number}", 0)
        with np.errstate(all="ignore"):
            exec(f"for i in range({length}): {text}", NAMES | {"x": x, "y": y})
        for name, values in ("x", x), ("y", y):
            np.testing.assert_array_equal(fast.read(name).ravel(), values, code)
    assert (fast.cycles, fast.digest()) == (tick.cycles, tick.digest())
