"""Whatever a program depends on, no row is stale, and a simulation that is the same does not run again."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import wsesim
from wsesim.sweeps import cache
from wsesim.sweeps.jobs import Outcome

SIZED = """
import os, random
from two_pes import TwoPes

class Sized(TwoPes):
    source: str = ""

    def __post_init__(self):
        self.n = int(eval(self.source))
"""


def edit(path, text):
    """So that neither its size nor its time gives the edit away."""
    before = os.stat(path)
    Path(path).write_text(text)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert os.stat(path).st_size == before.st_size


def sweep(program, grid=None, **arguments):
    return wsesim.sweep(program, grid, jobs=1, cache="cache", **arguments)


def test_the_environment_a_child_a_file_and_its_absence_all_count(monkeypatch):
    two_pes = wsesim.load_program("two_pes")  # which puts its folder on the path
    Path("sized.py").write_text(SIZED)
    sources = [
        "os.environ['N']",
        "os.popen('cat n').read()",
        "open('n').read()",
        "4 + 60 * os.path.exists('64')",
    ]
    for n, cached in ((4, False), (64, False), (64, True)):
        monkeypatch.setenv("N", str(n))
        Path("n").write_text(str(n))
        Path(str(n)).touch()
        rows = [(point.result["cycles"], point.cached) for point in sweep("sized.py", {"source": sources})]
        assert rows == [(wsesim.run(two_pes(n=n)).cycles, cached)] * 4


def test_equal_points_share_an_entry_and_others_do_not():
    usual = {"router.hop_cycles": wsesim.load_machine()["router.hop_cycles"]}
    first = sweep("two_pes", points=[{}, {"n": 8}, usual, {"n": 9}, {"machine": "wse2"}])
    assert [point.cached for point in first] == [False, True, True, False, False]
    assert first[0].result == first[1].result
    assert not sweep("two_pes", fresh=True)[0].cached
    (limited,) = sweep("two_pes", max_cycles=100)
    assert (limited.status, limited.cached) == ("failed", False)


def test_a_failure_and_a_profile_come_from_the_cache_as_they_were(write_program):
    write_program("name: str = ''\ndef host(self, runtime): runtime.launch(self.name)")
    first, again = (sweep("demo.py", {"name": ["go", "hang"]}, profile=True) for _ in range(2))
    assert [point.status for point in again] == ["ok", "failed"] and again[0].result["profile"]["lines"]
    assert [vars(point) | {"cached": True} for point in first] == [vars(point) for point in again]


def test_an_edit_to_the_program_or_any_of_its_modules_counts(probe, monkeypatch):
    probe.write(top="import beside", body="import far", says='beside.X + far.X + "a"')
    os.mkdir("elsewhere")
    monkeypatch.syspath_prepend("elsewhere")
    for path in ("app/beside.py", "elsewhere/far.py"):
        Path(path).write_text('X = "" + "a"')
    subprocess.run([sys.executable, "-m", "compileall", "-q", "."], check=True)
    for path in ("app/beside.py", "elsewhere/far.py", probe.path):
        edit(path, Path(path).read_text().replace('+ "a"', '+ "b"'))
    assert sweep(probe.path)[0].error == "bbb"


def test_a_table_does_not_mix_two_versions_of_a_program(probe):
    probe.write(top="import beside", body="(HERE / 'beside.py').write_text('X = 2')", says="beside.X")
    Path("app/beside.py").write_text("X = 1")
    first, second = sweep(probe.path, {"n": [0, 1]})
    assert first.error == "1"
    assert second.status == "refused" and "the module beside is not as it was" in second.error


def test_nor_two_versions_of_a_module_that_is_imported_late(probe):
    probe.write(body="import beside; (HERE / 'beside.py').write_text('X = 2')", says="beside.X")
    Path("app/beside.py").write_text("X = 1")
    first, second = sweep(probe.path, {"n": [0, 1]})
    assert first.error == "1"
    assert second.status == "refused" and "beside.py is not as it was" in second.error


def test_points_leave_nothing_in_modules_or_the_environment(probe, monkeypatch):
    body = "far.seen.append(self.n); os.environ['SEEN'] = os.environ.get('SEEN', '') + 'x'"
    probe.write(top="import far", body=body, says="(far.seen, os.environ['SEEN'])")
    Path("far.py").write_text("seen = []")
    monkeypatch.syspath_prepend(".")
    assert [point.error for point in sweep(probe.path, {"n": [1, 2]})] == ["([1], 'x')", "([2], 'x')"]


def test_the_simulators_own_source_counts(write_program):
    write_program()
    shutil.copytree(Path(wsesim.__file__).parent, "wsesim")
    code = "import wsesim; print(wsesim.sweep('demo.py', cache='cache')[0].cached)"

    def is_cached():
        return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout

    sweep("demo.py")
    assert is_cached() == "True\n"  # from the copy
    with open("wsesim/host/simulation/base.py", "a") as file:  # which a cached run never even loads
        file.write("# an edit\n")
    assert is_cached() == "False\n"


def test_a_bad_answer_fails_its_point_and_keeps_its_cells(write_program, cli):
    write_program("def host(self, runtime): return {'x': float('nan'), 'y': 5}")
    status, out, err = cli("demo.py --json -")
    (point,) = json.loads(out)["points"]
    assert (status, point["status"], point["warnings"]) == (1, "failed", []) and "no usable result" in err
    assert point["error"] == point["result"]["failure"] and "NaN" in point["error"]
    (row,) = sweep("demo.py").rows()
    assert (row["status"], row["program.y"], row["pes"]) == ("failed", 5, 1)


def test_no_output_holds_an_absolute_path_or_source_text(write_program, tmp_path_factory):
    host = """
        data: Path | None = None

        def host(self, runtime):
            if self.data and self.data.parent.name == 'b':
                raise ValueError(f'two\\nlines on {str(self.data)!r}')  # secret
            if self.data:
                self.data.read_text()  # secret
            runtime.launch("go"), runtime.launch("hang")  # secret
        """
    program = write_program(host).absolute()
    program.write_text(
        program.read_text().replace("pass", "pass  # secret").replace("host()", "host()  # secret")
    )
    folder = tmp_path_factory.mktemp("my data")
    results = sweep(program, {"data": [None, folder / "a/f.npy", folder / "b/f.npy"]}, profile=True)
    assert [row["data"] for row in results.rows()] == [None, "a/f.npy", "b/f.npy"]
    assert "demo.py:" in results[0].error and "FileNotFoundError" in results[1].error
    (entry,) = Path("cache/points").iterdir()
    for text in (results.to_csv(), results.to_json(), entry.read_bytes().decode("latin-1")):
        assert "secret" not in text and folder.parent.name not in text


@pytest.mark.parametrize("content", [b"", b"{}", cache.HEADER, b"cos\nmkdir\n(S'ran'\ntR."], ids=len)
def test_what_is_no_entry_is_not_loaded(content):
    Path("entry").write_bytes(content)
    assert cache.load(Path("entry")) == {} and not os.path.exists("ran")


def test_an_entry_that_is_altered_or_of_another_format_is_not_loaded(monkeypatch):
    path = Path("entry")
    cache.store(path, Outcome("ok", answers={b"key": b"240"}))
    assert cache.load(path) == {b"key": b"240"}
    Path("altered").write_bytes(path.read_bytes().replace(b"240", b"241"))
    assert cache.load(Path("altered")) == {}
    monkeypatch.setattr(cache, "HEADER", cache.HEADER.replace(b"2", b"3"))
    assert cache.load(path) == {}


def test_a_result_survives_a_cache_that_cannot_be_written():
    outcome = cache.store(Path("gone/entry").absolute(), Outcome("ok", {"cycles": 5}, answers={b"": b""}))
    assert outcome.result == {"cycles": 5} and "not cached: cannot write its entry" in outcome.warnings[0]


def test_only_old_checkpoints_are_discarded():
    old, new = (cache.checkpoint(cache.prepare("cache"), key) for key in ("old", "new"))
    foreign = old.with_name("mine.npz")
    for path in (old, new, foreign):
        path.touch()
    for path in (old, foreign):
        os.utime(path, (0, 0))
    cache.prepare("cache")
    assert set(old.parent.iterdir()) == {new, foreign}
