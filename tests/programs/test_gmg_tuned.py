"""The tuned kernel, against the CPU reference and against GLOW."""

import functools
import io

import numpy as np
import pytest
from rich.console import Console

from gmg import reference
from gmg_tuned import GmgTuned
from gmg_vcycle import GmgVcycle
from random_programs.machines import lopsided_constants
from tuned.places import choose_places
from wsesim import InputError, ProgramWarning, Runtime, run


@functools.cache
def solved(program=GmgTuned, engine="fast", **options):
    return run(program(**options), engine=engine, threads=1)


def check(folder, size, f=None, overrides=None, **options):
    if f is None:
        f = np.random.default_rng(size).standard_normal((size,) * 3)  # the sines would hide swapped axes
    np.save(folder / "f.npy", f)
    result = run(GmgTuned(size=size, rhs=folder / "f.npy", **options), overrides=overrides, threads=1)
    names = ("levels", "pre", "post", "bottom", "tol", "max_iterations", "cycle")
    solution = reference.solve(f, **{name: result.options[name] for name in names})
    np.testing.assert_array_equal(result.arrays["u"], solution.u, strict=True)
    assert result.program["residuals"] == solution.residuals
    assert result.program["converged"] is solution.converged


def case(options):
    return ",".join(f"{name}={value}" for name, value in options.items())


@pytest.mark.parametrize(
    "options",
    [
        {"size": 4},
        {"size": 4, "cycle": "w", "pre": 1, "post": 1, "bottom": 1, "direct": 0},
        {"size": 8, "pre": 3, "post": 1, "bottom": 1, "gather": 0},
        {"size": 8, "block": 3, "direct": 2, "cycle": "w", "tol": 0, "max_iterations": 2},
        {"size": 16, "levels": 2, "block": 7, "timers": True, "max_iterations": 1},
        {"size": 16, "pre": 1, "post": 2, "bottom": 3, "cycle": "w", "gather": 2, "max_iterations": 2},
        {"size": 32, "pre": 1, "post": 1, "cycle": "w", "levels": 4, "max_iterations": 1},
    ],
    ids=case,
)
def test_equals_the_reference_in_every_element(options, tmp_path):
    check(tmp_path, **options)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.filterwarnings("ignore:.*would race")  # a random machine's copies take hardly any time
def test_any_machine_constants_will_do(seed, tmp_path):
    constants = lopsided_constants(seed)
    options = {"pre": 1, "post": 1, "bottom": 2, "max_iterations": 2, "cycle": "vw"[seed % 2]}
    options |= {"direct": min(constants["queues.output_words"][4:]), "gather": 2 * (seed % 3)}
    check(tmp_path, 16, overrides=constants, **options)


def test_the_norm_finds_a_single_cell(tmp_path):
    f = np.zeros((16, 16, 16))
    f[9, 15, 14] = -1
    check(tmp_path, 16, f, pre=1, post=1, max_iterations=1)


def test_an_overflow_does_not_pass_for_convergence(tmp_path):
    f = np.zeros((4, 4, 4))
    f[:2, :2, :2] = 3e38
    np.save(tmp_path / "f.npy", f)
    with pytest.warns(ProgramWarning, match="NaN"):
        result = run(GmgTuned(size=4, max_iterations=2, rhs=tmp_path / "f.npy"))
    assert (result.program["iterations"], result.program["converged"]) == (2, False)


def test_gives_glows_numbers_in_far_fewer_cycles():
    glow, tuned = solved(GmgVcycle, size=8, timers=False), solved(size=8)
    np.testing.assert_array_equal(tuned.arrays["u"], glow.arrays["u"])
    assert tuned.program["residuals"] == glow.program["residuals"]
    assert tuned.program["total_cycles"] < 0.6 * glow.program["total_cycles"]


def test_declares_glows_routines_at_glows_costs():
    (glow,) = Runtime(GmgVcycle(size=8).layout()).footprint()
    del glow["routines"]["halo_forward"]
    assert Runtime(GmgTuned(size=8).layout()).footprint()[0]["routines"] == glow["routines"]


@pytest.mark.parametrize("direct", [0, 8])
def test_a_sweep_is_charged_as_in_glow(direct):
    """With two levels, `post` counts only on level 0, where all PEs are active in both kernels."""

    def one_more_sweep(kind, **options):
        charged = []
        for post in (1, 2):
            program = kind(size=4, post=post, bottom=1, max_iterations=1, **options)
            with Runtime(program.layout(), threads=1) as runtime:
                program.host(runtime)
                charged.append(runtime.counters()["declared_cycles"])
        return charged[1] - charged[0]

    glow, tuned = one_more_sweep(GmgVcycle), one_more_sweep(GmgTuned, gather=0, direct=direct)
    assert glow.min() > 0
    np.testing.assert_array_equal(tuned, glow)


def test_without_routines_nothing_is_declared():
    assert solved(size=8, routines=False).counters["declared_cycles"] == 0


@pytest.mark.parametrize("direct", [0, 8])
def test_fast_equals_tick(direct):
    fast, tick = (solved(GmgTuned, engine, size=8, direct=direct, cycle="w") for engine in ("fast", "tick"))
    for field in ("cycles", "counters", "digest", "program"):
        assert getattr(fast, field) == getattr(tick, field)


@pytest.mark.parametrize("gather", [0, 2, 4])
@pytest.mark.parametrize("size", [4, 8, 16, 512, 4096])
def test_each_coarse_level_has_places_of_its_own(size, gather):
    finest, *lines = choose_places(size, gather)
    places = np.concatenate([line.cells for line in lines])
    assert len(set(places)) == len(places)
    for line in [finest, *lines]:
        gaps = np.diff(line.cells)
        assert len(line.cells) == size >> line.level
        assert (gaps > 0).all() and (gaps % 2 == 1).all()
        assert (gaps == 1).all() or not line.is_gathered
    assert lines[0].cells.tolist() == finest.heads.tolist()


@pytest.mark.slow
def test_fits_a_wse3_at_512():
    """A reserved color, queue, task or microthread would warn, and so fail. So would too much code."""
    for used in Runtime(GmgTuned(size=512).layout()).footprint():
        assert used["data_bytes"] + used["code_bytes"] < 49152


def test_timers_cover_most_of_a_solve():
    result = solved(size=8, timers=True)
    levels, total = result.program["levels"], result.program["total_cycles"]
    assert [(row["level"], row["nz"]) for row in levels] == [(0, 8), (1, 4), (2, 2)]
    assert 0.7 * total < sum(row["sweeps"] for row in levels) < total
    console = Console(file=io.StringIO(), width=120)
    console.print(*GmgTuned().show(result), sep="\n")
    assert f"{levels[2]['sweeps']:,}" in console.file.getvalue()
    assert "equal in every element" in console.file.getvalue()


@pytest.mark.parametrize(("name", "value"), [("gather", 8), ("direct", -1), ("direct", 2.5), ("block", 9)])
def test_refuses_a_bad_option(name, value):
    with pytest.raises(InputError, match=f"{name} cannot be {value!r}\n  fix: give"):
        GmgTuned(size=8, **{name: value})


def test_refuses_direct_blocks_that_a_queue_cannot_hold():
    with pytest.raises(InputError, match="give --direct 4 or less"):
        run(GmgTuned(size=8), overrides={"queues.output_words": [4] * 8})
