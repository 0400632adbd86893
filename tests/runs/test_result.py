import json
from pathlib import Path

import numpy as np
import pytest

from two_pes import TwoPes
from wsesim import InputError, Program, compile_csl, run


class Reporting(TwoPes):
    folder: Path = Path("somewhere")

    def find_failure(self, result):
        return None

    def host(self, runtime):
        arrays = super().host(runtime) | {"file": np.eye(2)}
        return arrays | {"norm": np.float32(0.5), "levels": [{"worst": float("nan"), "sizes": np.arange(2)}]}


def test_a_result_sums_up_the_run(engine):
    result = run(TwoPes(n=5), overrides={"router.hop_cycles": 7}, engine=engine)
    assert result.arrays["sum"].tolist() == [0, 2, 4, 6, 8]
    assert (result.name, result.engine, result.options) == ("TwoPes", engine, {"n": 5})
    assert (result.pes, result.wavelet_hops, result.counters["received"]) == (2, 5, 5)
    assert result.constants["router.hop_cycles"] == 7
    assert result.cycles - run(TwoPes(n=5), overrides={"router.hop_cycles": 6}).cycles == 1


def test_json_holds_everything_but_the_arrays(tmp_path):
    result = run(Reporting())
    result.write_json(tmp_path / "result.json")
    document = json.loads((tmp_path / "result.json").read_text(), parse_constant=pytest.fail)
    assert document.keys() == {"schema", "kernel_cycles", *vars(result)} - {"arrays", "_outline", "_inputs"}
    assert document["profile"] is None
    assert document["program"] == {"norm": 0.5, "levels": [{"worst": None, "sizes": [0, 1]}]}
    assert document["options"] == {"n": 8, "folder": "somewhere"}
    assert (document["cycles"], document["digest"]) == (result.cycles, result.digest)


def test_save_writes_what_numpy_loads(tmp_path):
    result = run(Reporting())
    result.save(tmp_path / "out.npz")
    with np.load(tmp_path / "out.npz") as saved:
        assert list(saved) == ["sum", "file"]
        for name, values in result.arrays.items():
            np.testing.assert_array_equal(saved[name], values, strict=True)


@pytest.mark.parametrize("method", ["save", "write_json"])
def test_an_unwritable_path_is_refused(tmp_path, method):
    with pytest.raises(InputError, match="cannot write"):
        getattr(run(TwoPes()), method)(tmp_path / "missing" / "out")


def test_run_needs_a_program_whose_host_returns_a_dict():
    class CodeIndex(TwoPes):
        def host(self, runtime):
            return [1]

    with pytest.raises(InputError, match="pass an instance"):
        run(TwoPes)
    with pytest.raises(InputError, match=r"CodeIndex\.host returned list"):
        run(CodeIndex())


def test_a_result_includes_the_commands_that_the_host_did_not_wait_for():
    layout = Path(__file__).parents[2] / "programs" / "row_sum" / "layout.csl"

    class RowSum(Program):
        nonblock: bool

        def layout(self):
            return compile_csl(layout, params={"width": 4, "length": 30})

        def host(self, runtime):
            runtime.write("values", 1.0)
            runtime.launch("add_up", nonblock=self.nonblock)

    waited, left = (run(RowSum(nonblock=nonblock)) for nonblock in (False, True))
    assert left.wavelet_hops == 3 * 30
    assert (left.cycles, left.counters, left.digest) == (waited.cycles, waited.counters, waited.digest)
