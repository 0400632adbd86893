"""The smallest bundled program."""

import pytest

from two_pes import TwoPes
from wsesim import CompileError, run


@pytest.mark.parametrize("n", [1, 8, 500])
def test_the_eastern_pe_ends_with_the_sum(n):
    fast, tick = (run(TwoPes(n=n), engine=engine) for engine in ("fast", "tick"))
    assert fast.arrays["sum"].tolist() == list(range(0, 2 * n, 2))
    assert (fast.pes, fast.wavelet_hops) == (2, n)
    assert (fast.cycles, fast.digest) == (tick.cycles, tick.digest)


def test_a_longer_hop_delays_the_sum_by_just_that():
    short, long = (run(TwoPes(n=1), overrides={"router.hop_cycles": hop}).cycles for hop in (20, 27))
    assert long - short == 7


@pytest.mark.parametrize(("n", "message"), [(0, "length cannot be 0"), (100_000, "bytes of SRAM")])
def test_refuses_a_vector_that_is_empty_or_too_long(n, message):
    with pytest.raises(CompileError, match=message):
        run(TwoPes(n=n))
