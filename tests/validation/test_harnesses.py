"""The two ways in which timing across PEs misleads, which the kernels have to reproduce."""

import pytest

from wsesim import run
from wsesim.validation.kernels.aligned_transfer import AlignedTransfer
from wsesim.validation.kernels.chain_reduce import ChainReduce
from wsesim.validation.kernels.spmv_chain import SpmvChain


def growth(program_of, overrides, key="cycles"):
    short, long = (run(program_of(size), overrides=overrides, threads=1).program[key] for size in (8, 16))
    return (long - short) / 8


@pytest.mark.parametrize("hop", [1, 2, 5])
def test_the_sdks_alignment_hides_eastward_hops_and_doubles_westward_ones(hop):
    overrides = {"router.hop_cycles": hop, "host.skew_x_cycles": hop}
    assert growth(lambda hops: AlignedTransfer(words=4, hops=hops), overrides) == 1
    assert growth(lambda hops: AlignedTransfer(words=4, hops=hops, westward=True), overrides) == 2 * hop - 1


@pytest.mark.parametrize(
    ("program_of", "key", "sign"),
    [
        (lambda pes: ChainReduce(form="stream", pes=pes, words=4), "cycles", -1),
        (lambda pes: SpmvChain(pes=pes, words=1, nonzeros=1), "max", 1),
    ],
    ids=["eastward", "westward"],
)
def test_launch_skew_shortens_eastward_chains_and_lengthens_westward_ones(program_of, key, sign):
    without, skewed = (growth(program_of, {"host.skew_x_cycles": skew}, key) for skew in (0, 3))
    assert skewed - without == 3 * sign
