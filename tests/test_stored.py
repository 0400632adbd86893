"""A sample of each format that users keep. Never renew one: a new version gets a sample beside the old."""

import ast
import csv
import json
import os
import pickle
from pathlib import Path

import numpy as np
import pytest

from experiments.paper import schema, stored
from experiments.paper.baselines import Timing, read_baselines
from experiments.paper.settings import Setting
from experiments.paper.solves import simulated
from gcn.files import from_files
from gmg.problem import GlowProblem
from wsesim import InputError, load_machine
from wsesim.cli import main
from wsesim.cli.sweep_points import read_points
from wsesim.runs.saved import read_result
from wsesim.sweeps import cache

STORED = Path(__file__).with_name("stored")
ROOT = STORED.parents[1]

pytestmark = pytest.mark.usefixtures("scratch_folder")


def cached(content):
    Path("entry").write_bytes(content)
    return cache.load(Path("entry"))


def keys(value, prefix=""):
    """The path to every member of a JSON document."""
    if isinstance(value, list):
        return {key for item in value for key in keys(item, prefix)}
    members = value.items() if isinstance(value, dict) else ()
    return {prefix} | {key for name, item in members for key in keys(item, f"{prefix}/{name}")}


def assert_it_keeps_every_key(name):
    lost = keys(json.loads((STORED / name).read_text())) - keys(json.loads(Path(name).read_text()))
    assert lost <= {"/profile/lines/text"}  # a result holds no source text


def test_a_machine_file():
    machine = load_machine(STORED / "machine-1.toml")
    assert (machine.name, machine["clock_mhz"], machine["router.color_swap"]) == ("slow-links", 750.5, False)
    assert vars(machine.settings["router.hop_cycles"]) == {
        "value": 3,
        "status": "fitted",
        "source": "our ping-pong runs",
    }


def test_machine_files_without_a_base():
    mesh, ipu = (load_machine(STORED / f"whole-{name}-1.toml") for name in ("machine", "ipu"))
    assert (mesh["sram.bytes"], ipu["sram.bytes"]) == (48 * 1024, 624 * 1024)


def test_results():
    mesh, ipu = (read_result(str(STORED / name)) for name in ("result-1.json", "ipu-result-1.json"))
    assert (mesh.name, mesh.pes, mesh.cycles, mesh.wavelet_hops) == ("TwoPes", 2, 240, 8)
    assert sum(sum(row[key] for key in mesh.activities) for row in mesh.states.values()) == 2 * 240
    assert (ipu.cycles, ipu.counters["exchanged_bytes"], "halve" in ipu.states) == (654, 32, True)


def test_an_old_cache_entry_is_run_again():
    assert cached((STORED / "cache-entry-1.json").read_bytes()) == {}


def test_a_result_of_the_paper():
    setting = Setting(4, 2, 6, 6, 6)
    solve = simulated(stored.read(STORED, "paper-result-1", schema.of_solve(setting)))
    assert (solve.setting, solve.iterations, solve.cycles(check=False)) == (setting, 1, 50101 - 4258)


def test_a_baseline():
    cpu, gpu = read_baselines(STORED / "baseline-1.csv")
    assert (cpu.name, cpu.check, gpu.check, len(gpu.timings)) == ("Our CPU", False, True, 3)
    assert gpu.timings[Setting(64, 6, 6, 6, 6)] == Timing(875, 3)


def test_an_edge_list_and_its_labels():
    network = from_files(STORED / "edges-1.txt", STORED / "labels-1.txt")
    assert network.names[network.edges].tolist() == [[10, 20], [20, 30], [30, 10], [30, 4000]]
    assert network.truth.tolist() == [0, -1, -1, 1]


def test_a_file_of_points():
    options = {"size": int, "cycle": str, "reference": str, "rhs": str}
    first, second = read_points(str(STORED / "points-1.csv"), options)
    assert (first["size"], first["rhs"], second["router.hop_cycles"], "rhs" in second) == (
        16,
        "f.npy",
        "4",
        False,
    )


def test_a_run_still_writes_all_that_it_did():
    assert main(["run", "two_pes", "--profile", "--json=result-1.json", "--save=arrays.npz"]) == 0
    assert main(["run", str(ROOT / "tests/fuzz/tiny_ipu.py"), "--json=ipu-result-1.json"]) == 0
    assert_it_keeps_every_key("result-1.json")
    assert_it_keeps_every_key("ipu-result-1.json")
    with np.load(STORED / "arrays-1.npz") as old, np.load("arrays.npz") as new:
        assert old["sum"].tolist() == new["sum"].tolist() == list(range(0, 16, 2))


def test_a_sweep_still_writes_all_that_it_did():
    assert main(["sweep", "two_pes", "--n=8", "--cache=cache", "--csv=sweep.csv", "--json=sweep-1.json"]) == 0
    assert_it_keeps_every_key("sweep-1.json")
    old, new = (
        next(csv.reader(path.read_text().splitlines()))
        for path in (STORED / "sweep-1.csv", Path("sweep.csv"))
    )
    assert set(old) <= set(new)


def test_validate_still_writes_all_that_it_did():
    assert main(["validate", "saxpy", "--quick", "--json=validation-1.json"]) == 0
    assert_it_keeps_every_key("validation-1.json")


@pytest.mark.parametrize(
    ("name", "version", "read"),
    [
        ("machine-1.toml", "format = ", load_machine),
        ("result-1.json", '"schema": ', read_result),
        ("paper-result-1.json", '"format": ', lambda name: stored.read(Path(), Path(name).stem)),
    ],
)
def test_a_newer_version_is_refused(name, version, read):
    Path(name).write_text((STORED / name).read_text().replace(f"{version}1", f"{version}2"))
    with pytest.raises(InputError, match=r"2, and this wsesim reads 1\n.*upgrade"):
        read(name)


class Trap:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def test_a_pickle_is_never_loaded():
    Path("trap.json").write_bytes(trap := pickle.dumps(Trap(), protocol=0))
    np.save("trap.npy", np.full((4, 4, 4), Trap()))
    for read in (
        read_result,
        load_machine,
        lambda _: stored.read(Path(), "trap"),
        lambda _: GlowProblem(size=4, rhs="trap.npy"),
    ):
        with pytest.raises(InputError):
            read("trap.json")
    assert cached(trap) == {} and not os.path.exists("ran")
    pickle.loads(trap)
    assert os.path.exists("ran")


def test_only_programs_can_bring_code():
    def can_execute(node):
        match node:
            case (
                ast.Name("eval" | "exec")
                | ast.alias("pickle" | "marshal" | "shelve")
                | ast.ImportFrom("pickle")
            ):
                return True
            case ast.keyword("allow_pickle", value):
                return ast.unparse(value) != "False"

    sources = [
        path for folder in ("wsesim", "programs", "experiments") for path in (ROOT / folder).rglob("*.py")
    ]
    found = {path for path in sources if any(map(can_execute, ast.walk(ast.parse(path.read_bytes()))))}
    # The last reads only what the processes of one run send one another.
    allowed = "runs/loader", "frontends/python/translate/syntax", "host/strips/messages"
    assert found == {ROOT / "wsesim" / f"{name}.py" for name in allowed}


def test_the_samples_name_no_folder_of_the_computer_that_made_them():
    assert not [
        path.name for path in STORED.rglob("*.*") if path.suffix != ".pyc" and b'"/' in path.read_bytes()
    ]
