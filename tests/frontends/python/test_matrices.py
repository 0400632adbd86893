"""Arrays of several dimensions, arrays that are swapped, and descriptors that are loaded from the start."""

import numpy as np
import pytest

from pe_code import cell, cycles_of, kernel_text, place, run_main
from wsesim import (
    CompileError,
    Fault,
    InputError,
    Layout,
    Runtime,
    array,
    descriptor,
    f32,
    i32,
    load_image,
    save_image,
)

INIT = """
self.a, self.b = array(f32, (4, 6), np.arange(24).reshape(4, 6)), array(f32, (6, 4), np.arange(4))
self.big, self.cube = array(f32, (20, 30), np.arange(30)), array(f32, (2, 3, 4), np.arange(12).reshape(3, 4))
self.two = var(i32, 2)
"""
STATEMENTS = [
    "a[1, 2] = a[3, -1] + a[two][two]",
    "a[two] = a[0] * a[-1]",
    "a[:, two] += b[1]",
    "a[1:3, two:5] = b[:3, 1:3].T",
    "a[::two, 1::3] *= 2",
    "a[two:, :two] -= b[:two, two:] * b[1:3, :2]",
    "b[...] += a.T",
    "b[two, :] = a[:, 1] + cube[1, two]",
    "cube[..., 1] = cube[:, :, two] + a[:2, :3]",
    "cube[:, 1:, ::2] = 7",
    "a.reshape(2, -1)[1] = cube[0].ravel()",
    "a[0, 0] = a.sum() + b[1:5, 1:3].max() + a[two] @ b[:, 3] + len(a) + 10 * a.shape[1] + a.size + a.ndim",
    "for row in a:\n    row[1:3] += row[0]",
    "for i in range(len(b)):\n    for j in range(4):\n        b[i, j] += a[j, i]",
    "big[1:-1, 1:-1] += big[1:-1, 1:-1] * big[1:-1, 1:-1] + 1",
    "big[:10, two:] = big[10:, :-2] * big[10:, 1:-1] - big[10:, two:]",
    "big[:, :15] = np.floor(big[:, 15:] / 4)",
    "a[3, 3] = (big[1:, 1:] * big[1:, :-1]).sum()",
    "a[two:, 6:] = 1",
    "top, bottom = cube\ntop += 2 * bottom",
    "(p, q), right = a[1:3, :two].T\nright[:] = p - 2 * q",
    "a[0, 1], a[0, 0] = a[0, :2]",
]


def test_statements_mean_what_they_do_in_numpy():
    names = {"a": np.arange(24.0).reshape(4, 6), "b": np.tile(np.arange(4.0), (6, 1)), "two": 2, "np": np}
    names |= {
        "big": np.tile(np.arange(30.0), (20, 1)),
        "cube": np.tile(np.arange(12.0).reshape(3, 4), (2, 1, 1)),
    }
    arrays = ("a", "b", "big", "cube")
    start = "a, b, big, cube, two = self.a, self.b, self.big, self.cube, self.two"
    methods = "".join(
        f"@export\ndef do{number}(self):\n"
        + "".join(f"    {line}\n" for line in [start, *text.splitlines(), "pe.release_host()"])
        for number, text in enumerate(STATEMENTS)
    )
    with place(cell(kernel_text(INIT, methods=methods))["K"]()) as runtime:
        for number, text in enumerate(STATEMENTS):
            expected = names | {name: names[name].copy() for name in arrays}
            exec(text, expected)
            for name in arrays if number else ():
                runtime.write(name, names[name])
            runtime.launch(f"do{number}")
            for name in arrays:
                assert runtime.read(name)[0, 0].tolist() == expected[name].tolist(), text


@pytest.mark.parametrize(
    ("main", "message"),
    [
        ("self.a[0, self.two + 4] = 0", "position 6 is outside a slice of 6"),
        ("self.a[self.two + 2] = 0", "position 4 is outside a slice of 4"),
        ("self.a[1, : self.two + 5] = 0", "position 7 is outside a slice of 6"),
        ("self.a[self.two : 1, self.two : 1] = 0", "has the length -1"),
        ("self.a[: self.two, :3] = self.b[:3, :2]", r"the shapes \(2, 3\) and \(3, 2\)"),
        ("self.a.reshape(self.two, 5)[0] = 0", "this shape has 10 elements, and the vector 24"),
        ("p, q, r = self.a[: self.two]", "length of 2 does not unpack into 3 names"),
        ("self.a[0, :: self.two - 2] = 0", "step must be positive or a negative constant, and is 0"),
    ],
)
def test_an_index_stays_on_its_axis(main, message):
    with pytest.raises(Fault, match=message):
        run_main(INIT, main)


@pytest.mark.parametrize(
    ("main", "message"),
    [
        ("self.a[0, 6] = 0", "index 6 is outside"),
        ("self.a[0, 0, 0] = 0", "has 2 dimensions, and this gives 3 indices"),
        ("p, q = self.a", "a matrix of f32 with a length of 4 does not unpack into 2 names"),
        ("self.a[:] = self.b", r"the shapes \(4, 6\) and \(6, 4\)"),
        ("self.a[0] = self.a @ self.b[:, 0]", "add up its columns in a loop"),
        ("self.a[0] = self.a.sum(axis=0)", "loop over its rows"),
        ("self.a, self.b = self.b, self.a", "one type and shape"),
        ("self.a, self.b = self.a, self.a", "only swapped"),
    ],
)
def test_refusals(main, message):
    with pytest.raises(CompileError, match=message):
        run_main(INIT, main)


def test_a_whole_matrix_or_a_row_costs_what_a_line_does():
    flat, shaped = "self.a = array(f32, 64)", "self.a = array(f32, (4, 16))"
    assert cycles_of(shaped, "self.a += 1\nself.a[2] = 0\nself.a[1:3] = 1\nself.a[:, 3] = 2") == cycles_of(
        flat, "self.a += 1\nself.a[32:48] = 0\nself.a[16:48] = 1\nself.a[3::16] = 2"
    )


def test_the_host_keeps_the_shape(tmp_path):
    values = np.arange(3 * 24).reshape(1, 3, 4, 6)
    save_image(place(cell(kernel_text(INIT))["K"](), width=3).image, tmp_path / "image.npz")
    runtime = Runtime(load_image(tmp_path / "image.npz"))
    runtime.write("a", values)
    assert np.array_equal(runtime.read("a"), values)
    runtime.memcpy_d2h(flat := np.zeros(72, np.float32), "a", 0, 0, 3, 1, 24)
    assert flat.tolist() == list(range(72))
    with pytest.raises(InputError, match=r"do not broadcast to \(1, 3, 4, 6\)"):
        runtime.write("a", np.zeros((6, 4)))


def test_a_library_takes_all_of_a_matrix():
    source = """
    from wsesim.lib import AllReduce

    class K(Kernel):
        def __init__(self, layout):
            self.a, self.all = array(f32, (2, 3), np.arange(18).reshape(3, 2, 3)), AllReduce(layout)

        @export
        def main(self):
            self.all.start(self.a, self.done)

        @task
        def done(self):
            pe.release_host()
    """
    layout = Layout(3)
    layout.place(cell(source)["K"](layout))
    with Runtime(layout) as runtime:
        runtime.launch("main")
    assert (runtime.read("a") == np.arange(18).reshape(3, 2, 3).sum(axis=0)).all()


def test_arrays_swap_and_the_host_follows_them():
    init = "self.old, self.new = array(f32, (4, 5), np.eye(4, 5)), array(f32, (4, 5))\n"
    init += "self.corner = self.old[:2, :2]"
    main = """
    for _ in range(pe.x):
        self.new[:] = 0
        self.new[1:, 1:] = 2 * self.old[:-1, :-1] + self.old[1:, 1:] * self.old[1:, 1:]
        self.old, self.new = self.new, self.old
    self.corner += 1
    """
    with place(cell(kernel_text(init, main))["K"](), width=4) as runtime:
        runtime.launch("main")
        old = np.eye(4, 5)
        for x in range(4):
            corner = np.pad(np.ones((2, 2)), ((0, 2), (0, 3)))  # it has stayed with the first array
            assert np.array_equal(runtime.read("old")[0, x], old + corner * (x % 2 == 0))
            old = np.pad(2 * old[:-1, :-1] + old[1:, 1:] ** 2, ((1, 0), (1, 0)))
        runtime.write("old", 5)
        assert (runtime.read("old") == 5).all() and not (runtime.read("new") == 5).all(axis=(2, 3)).any()
        assert (runtime.inspect(1, 0).variables["old"] == np.full((4, 5), 5)).all()


def test_an_array_with_two_names_cannot_be_swapped():
    with pytest.raises(CompileError, match="a is swapped, and is also called first"):
        run_main(
            "self.a, self.b = array(f32, 2), array(f32, 2)\nself.first = self.a",
            "self.a, self.b = self.b, self.a",
        )


def test_three_arrays_in_a_list_rotate_at_the_cost_of_their_pointers():
    init = "self.u = [array(i32, 500, n) for n in range(3)]"
    main = "self.u[0], self.u[1], self.u[2] = self.u[1], self.u[2], self.u[0]"
    read = run_main(init, main + "\nself.u[0][499] += 10")
    assert [read(f"u[{n}]")[-2:] for n in range(3)] == [[1, 11], [2, 2], [0, 0]]
    assert cycles_of(init, main) - cycles_of(init, "pass") == 6  # three loads and three stores
    with pytest.raises(Fault, match="outside a slice of 500"):
        run_main(init, main + "\nself.u[0][pe.x + 500] = 1")


LOADED = """
self.x, self.y = array(f32, (3, 4), np.arange(12).reshape(3, 4)), array(f32, 6)
self.column, self.out = descriptor(f32, self.x[::-1, 1]), descriptor(f32, self.y[:3], advance=True)
"""


def test_descriptors_are_loaded_before_the_start():
    main = "self.out[:] = self.column\nself.column = self.y[:3]\nself.out[:] = 2 * self.column"
    assert run_main(LOADED, main)("y") == [9, 5, 1, 18, 10, 2]
    assert cycles_of(LOADED, "self.out[:] = self.column") < cycles_of(LOADED, "self.y[:3] = self.x[:, 1]")
    with pytest.raises(Fault, match="reaches element 6"):
        run_main(LOADED, "for _ in range(3):\n    self.out[:] = 0")


def test_what_a_descriptor_cannot_start_as():
    with pytest.raises(CompileError, match="a descriptor of i32 cannot start as this"):
        descriptor(i32, array(f32, 4))
    with pytest.raises(CompileError, match="rows do not follow one another"):
        run_main(LOADED + "self.block = descriptor(f32, self.x[1:, 1:])", "pass")
