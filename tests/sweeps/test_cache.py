"""An edit never serves a stale result, and nothing else costs a run."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import wsesim
from wsesim.sweeps import cache
from wsesim.sweeps.inputs import Site
from wsesim.sweeps.jobs import Description, Outcome
from wsesim.sweeps.plan import Plan, _JobMaker


def said(probe, grid=None, **arguments):
    points = wsesim.sweep(probe.path, grid, jobs=1, cache="cache", **arguments)
    return [(point.error, point.cached) for point in points]


def edit(path, text):
    """So that neither its size nor its time gives the edit away."""
    before = os.stat(path)
    Path(path).write_text(text)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert os.stat(path).st_size == before.st_size


def test_equal_points_share_an_entry_and_others_do_not(probe):
    probe.write()
    same = [{}, {"n": 0}, {"scale": 1}, {"router.hop_cycles": wsesim.load_machine()["router.hop_cycles"]}]
    assert said(probe, points=same) == [("0", False)] * 4
    assert probe.runs() == ["0"]
    others = [{"n": 1}, {"scale": 2}, {"router.hop_cycles": 7}, {"machine": "wse2"}]
    assert [cached for _, cached in said(probe, points=same + others)] == [True] * 4 + [False] * 4
    assert said(probe, fresh=True) == [("0", False)]


def test_how_a_point_runs_is_in_its_key_unless_that_changes_nothing():
    settings = {"program": "p", "points": [{}], "machine": "wse3", "engine": "fast", "max_cycles": 9}
    settings |= dict.fromkeys(["profile", "jobs", "threads", "scheduler", "cache", "fresh"])

    def key(**changes):
        return (
            _JobMaker(Plan(**settings | changes), Description(Path("p"), {}, {}, [], "wse3", {}))
            .job({})[0]
            .key
        )

    assert len({key(), key(max_cycles=5), key(engine="tick"), key(profile=True)}) == 4
    assert key(threads=2, jobs=2) == key()


def test_an_edit_to_the_program_or_a_library_counts(probe, monkeypatch):
    probe.write(top="import beside, far", says='beside.X + far.X + "a"')
    os.mkdir("elsewhere")
    monkeypatch.syspath_prepend("elsewhere")
    for path in ("app/beside.py", "elsewhere/far.py"):
        Path(path).write_text('X = "" + "a"')
    assert said(probe) == [("aaa", False)]
    for path, expected in (("app/beside.py", "baa"), ("elsewhere/far.py", "bba"), (probe.path, "bbb")):
        edit(path, Path(path).read_text().replace('+ "a"', '+ "b"'))
        assert said(probe) == [(expected, False)]


def test_all_that_a_run_reads_counts(probe, monkeypatch):
    body = """
        from late import part
        with suppress(OSError):
            open(HERE / "extra")
        texts = (HERE / "costs").read_text(), Path("table").read_text(), list(Path("meshes").glob("*"))
        """
    probe.write(top="from contextlib import suppress", body=body)
    os.makedirs("elsewhere/late")
    os.mkdir("meshes")
    monkeypatch.syspath_prepend("elsewhere")
    files = ["elsewhere/late/part.py", "app/costs", "table"]
    for path in files:
        Path(path).write_text("1")
    assert said(probe) == [("0", False)]
    (entry,) = Path("cache/points").iterdir()
    site = Site(Path("app").absolute(), (os.path.abspath("elsewhere"),))

    def is_served():
        return cache.load(entry.absolute().parents[1], entry.stem, site.digest) is not None

    for path in files:
        edit(path, "2")
        assert not is_served(), path
        edit(path, "1")
    for path in map(Path, ("app/extra", "meshes/new", "app/late.py", "app/unrelated.py")):
        path.touch()
        assert is_served() == (path.stem == "unrelated"), path
        path.unlink()


def test_a_file_named_by_an_option_counts_for_its_point_alone(probe):
    probe.write(
        fields="    output: Path = HERE / 'log'",  # which it appends to, so that is no input
        says="os.popen(f'cat {self.data}').read()",  # out of the watch's sight
    )
    Path("one").write_text("1")
    Path("two").write_text("2")
    assert said(probe, {"data": ["one", "two"]}) == [("1", False), ("2", False)]
    edit("one", "3")
    assert said(probe, {"data": [Path("one"), "two"]}) == [("3", False), ("2", True)]


def test_an_edit_during_the_sweep_poisons_nothing(probe):
    probe.write(top="import beside", body="(HERE / 'beside.py').write_text('X = 2')", says="beside.X")
    Path("app/beside.py").write_text("X = 1")
    first, second = wsesim.sweep(probe.path, {"n": [0, 1]}, jobs=1, cache="cache")
    assert first.error == "1" and "beside.py changed during the run" in first.warnings[0]
    assert second.status == "refused" and "beside.py is not as it was" in second.error
    assert not os.listdir("cache/points")


def test_the_simulators_own_source_counts(probe):
    probe.write()
    shutil.copytree(Path(wsesim.__file__).parent, "wsesim")
    code = f"import wsesim; print(wsesim.sweep({probe.path!r}, cache='c')[0].cached)"

    def is_cached():
        return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout

    wsesim.sweep(probe.path, cache="c")
    assert is_cached() == "True\n"  # from the copy
    with open("wsesim/engine/router.py", "a") as file:  # which this program never even loads
        file.write("# an edit\n")
    assert is_cached() == "False\n"


def test_points_leave_nothing_in_modules_and_a_damaged_entry_is_run_again(probe):
    probe.write(top="import beside", body="beside.seen.append(self.n)", says="sum(beside.seen)")
    Path("app/beside.py").write_text("seen = []")
    assert said(probe, {"n": [1, 2]}) == [("1", False), ("2", False)]
    (entry,) = [path for path in Path("cache/points").iterdir() if '"error": "1"' in path.read_text()]
    entry.write_text(entry.read_text().replace('"error": "1"', '"error": "7"'))
    assert said(probe, {"n": [1, 2]}) == [("1", False), ("2", True)]


@pytest.mark.parametrize(
    "content", [b"", b"{}", b"[]", b"7", b"\xff\x00", b"[" * 100_000, b"cos\nmkdir\n(S'ran'\ntR."], ids=len
)
def test_what_is_no_entry_is_not_loaded(content):
    root = cache.prepare("cache")
    (root / "points/key.json").write_bytes(content)
    assert cache.load(root, "key", str) is None and not os.path.exists("ran")


def test_an_entry_of_another_point_or_format_is_not_loaded(monkeypatch):
    root, outcome = cache.prepare("cache"), Outcome("failed", error="stuck", warnings=("careful",), inputs={})
    cache.store(root, "key", outcome)
    assert cache.load(root, "key", str) == outcome
    assert json.loads((root / "points/key.json").read_text())["format"] == 1
    shutil.copy(root / "points/key.json", root / "points/other.json")
    assert cache.load(root, "other", str) is None
    monkeypatch.setattr(cache, "FORMAT", 2)
    assert cache.load(root, "key", str) is None


@pytest.mark.parametrize(
    "outcome", [Outcome("ok", {"cycles": 5}), Outcome("odd"), Outcome("failed", error=7)]
)
def test_an_entry_with_a_good_checksum_and_wrong_contents_is_not_loaded(outcome):
    root = cache.prepare("cache")
    cache.store(root, "key", replace(outcome, inputs={}))
    assert (root / "points/key.json").exists() and cache.load(root, "key", str) is None


def test_a_result_survives_a_cache_that_cannot_be_written():
    outcome = cache.store(Path("gone"), "key", Outcome("ok", {"cycles": 5}, inputs={}))
    assert outcome.result == {"cycles": 5} and "not cached" in outcome.warnings[0]


def test_only_old_checkpoints_are_discarded():
    old, new = (cache.checkpoint(cache.prepare("cache"), key) for key in ("old", "new"))
    foreign = old.with_name("mine.npz")
    for path in (old, new, foreign):
        path.touch()
    for path in (old, foreign):
        os.utime(path, (0, 0))
    cache.prepare("cache")
    assert set(old.parent.iterdir()) == {new, foreign}
