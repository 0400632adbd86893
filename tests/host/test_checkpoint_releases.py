"""Resuming a checkpoint after an upgrade, which may bring another compiler, constants, fields or counters."""

import json
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest

from wsesim import (
    CycleLimit,
    Fault,
    InputError,
    Kernel,
    Layout,
    ProgramWarning,
    Runtime,
    SimulationError,
    export,
    load_image,
    load_machine,
    load_program,
    pe,
    routine,
    run,
    save_image,
)
from wsesim.host.checkpoint import machines
from wsesim.host.simulation.base import Simulation
from wsesim.image import archive
from wsesim.image.archive import write_arrays
from wsesim.machine import files

pytestmark = pytest.mark.usefixtures("scratch_folder")

STORED = Path(__file__).parents[1] / "stored"
PAUSE = routine("pause", 2000)
SCALER = """
import os

from wsesim import Kernel, Layout, Program, array, export, i32, pe, var


class Scale(Kernel):
    def __init__(self, factor):
        self.factor, self.total = factor, var(i32)
        self.x = array(i32, 4, int(os.environ.get("FIRST", 1)))

    @export
    def go(self):
        for i in range(200):
            self.total += self.factor * self.x[i % 4]
        print("total", self.total)
        pe.release_host()


class Scaler(Program):
    factor: int = 3
    label: str = "a"

    def layout(self):
        layout = Layout(1)
        self.kernel = Scale(self.factor + int(os.environ.get("MORE", 0)))
        layout.place(self.kernel)
        return layout

    def host(self, runtime):
        before = runtime.counters()
        runtime.launch("go")
        return {"total": runtime.read(self.kernel.total).item(), "counters": sorted(before)}
"""


def scaler(text=SCALER, **options):
    Path("scaler.py").write_text(text)
    return load_program("scaler.py")(**options)


def cut_short(program, cycle=600, **settings):
    """Leaves saved.npz."""
    with pytest.raises(CycleLimit) as caught:
        run(program, checkpoint="saved.npz", checkpoint_every=0, max_cycles=cycle, **settings)
    return caught.value


def rewrite(change, path="saved.npz"):
    arrays = dict(np.load(path))
    change(arrays)
    write_arrays(path, arrays.items())


@pytest.fixture
def upgrade(monkeypatch):
    """Brings a compiler whose code is slower, and which needs more room for data."""
    compile_layout = Layout.compile

    def install(is_another_release=True, moves_data=True):
        def compile_otherwise(layout, machine):
            image = compile_layout(layout, machine)
            image.code["cycles"][1:] += 1
            for kernel in image.kernels:
                kernel.data_bytes += 16 * moves_data
            return image

        monkeypatch.setattr(Layout, "compile", compile_otherwise)
        if is_another_release:
            monkeypatch.setattr("wsesim.host.checkpoint.identity._compiler", lambda: "later")

    return install


@pytest.fixture
def refit(tmp_path, monkeypatch):
    """Changes two constants of wse3: one that the engine reads, and one that is compiled in."""

    def install():
        folder = shutil.copytree(files._BUNDLED, tmp_path / "machines")
        text = (folder / "wse3.toml").read_text()
        for name in ("hop_cycles", "load_cycles"):
            text = text.replace(f"\n{name} = {{ value = ", f"\n{name} = {{ value = 1")
        (folder / "wse3.toml").write_text(text)
        monkeypatch.setattr(files, "_BUNDLED", folder)
        machines._bundled.cache_clear()
        assert load_machine()["router.hop_cycles"] > 10

    yield install
    machines._bundled.cache_clear()


def test_the_stored_image_runs_and_is_saved_again(upgrade, capsys):
    unbroken, printed = run(scaler()), capsys.readouterr().out
    cut_short(scaler())
    upgrade()
    error = cut_short(scaler(), 1200, resume="saved.npz")
    assert Path(error.source.file).name == "scaler.py" and error.source.text
    resumed = run(scaler(), resume="saved.npz")
    assert (resumed.digest, resumed.program["total"]) == (unbroken.digest, 600)
    assert capsys.readouterr().out == printed
    assert run(scaler()).digest != unbroken.digest


def test_other_code_from_the_same_compiler_is_another_program(upgrade):
    cut_short(scaler())
    upgrade(is_another_release=False)
    with pytest.raises(InputError, match="another program: its image differs"):
        run(scaler(), resume="saved.npz")


def test_comments_and_the_hosts_options_may_change_while_the_image_does_not():
    cut_short(scaler())
    assert run(scaler("# a note\n" + SCALER, label="b"), resume="saved.npz").digest == run(scaler()).digest


@pytest.mark.parametrize("is_upgraded", [False, True])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"factor": 4}, "option factor was 3, not 4"),
        ({"text": SCALER.replace("200", "201")}, "file differs"),
        ({"text": SCALER.replace('print("total"', 'print("sum"')}, "file differs"),
        ({"text": SCALER.replace("Scaler", "Other"), "factor": 4}, "name differs"),
        ("MORE", "value of 'self.factor'"),
        ("FIRST", "initial value of 'x'"),
    ],
    ids=["option", "code", "message", "name", "constant", "data"],
)
def test_another_program_is_refused_with_the_cause(upgrade, monkeypatch, is_upgraded, change, cause):
    cut_short(scaler())
    if is_upgraded:
        upgrade()
    if isinstance(change, str):
        monkeypatch.setenv(change, "2")
    with pytest.raises(InputError, match=f"another program: .*{cause}"):
        run(scaler(**{} if isinstance(change, str) else change), resume="saved.npz")


def test_a_layout_without_a_program_is_known_by_its_constants(upgrade):
    with pytest.raises(CycleLimit):
        Runtime(scaler().layout(), checkpoint="saved.npz", checkpoint_every=0, max_cycles=600).launch("go")
    upgrade()
    with pytest.raises(InputError, match=r"value of 'self.factor'"):
        Runtime(scaler(factor=4).layout(), resume="saved.npz")
    with pytest.raises(InputError, match="its image differs"):
        Runtime(scaler(factor=4).layout().compile(load_machine()), resume="saved.npz")
    with Runtime(scaler().layout(), resume="saved.npz") as runtime:
        runtime.launch("go")
    assert runtime.read("total") == 600


def test_a_refitted_constant_is_taken_from_the_file(refit):
    Path("mine.toml").write_text('base = "wse3"\n[core]\nalu_cycles = 2\n')
    settings = {"machine": "mine.toml", "overrides": {"core.store_cycles": 3}}
    unbroken = run(scaler(), **settings)
    cut_short(scaler(), **settings)
    refit()
    cut_short(scaler(), 1200, resume="saved.npz", **settings)
    resumed = run(scaler(), resume="saved.npz", **settings)
    assert (resumed.digest, resumed.constants) == (unbroken.digest, unbroken.constants)
    assert run(scaler(), **settings).cycles > unbroken.cycles


@pytest.mark.parametrize(
    ("then", "now"),
    [
        ({}, {"machine": "wse2"}),
        ({}, {"machine": "wse3-simfab"}),
        ({}, {"machine": "mine.toml"}),
        ({}, {"overrides": {"router.hop_cycles": 12}}),  # the refitted value, but asked for
        ({"overrides": {"router.hop_cycles": 3}}, {}),
        ({"machine": "mine.toml"}, {}),
        ({"machine": "wse3-simfab"}, {}),
    ],
)
def test_a_machine_that_the_user_has_changed_is_refused(refit, then, now):
    Path("mine.toml").write_text('base = "wse3"\n[core]\nalu_cycles = 2\n')
    cut_short(scaler(), **then)
    refit()
    with pytest.raises(InputError, match="another machine"):
        run(scaler(), resume="saved.npz", **now)


def test_a_new_counter_is_zero_in_earlier_answers(monkeypatch):
    cut_short(scaler())
    counters = Simulation.counters
    monkeypatch.setattr(Simulation, "counters", lambda self: counters(self) | {"new": np.ones((1, 1), int)})
    cut_short(scaler(), 1200, resume="saved.npz")
    with Runtime(scaler().layout(), resume="saved.npz") as runtime:
        assert runtime.counters()["new"] == 0
        runtime.launch("go")
        assert runtime.counters()["new"] == 1


def test_only_a_file_that_is_older_than_an_array_may_lack_it(monkeypatch):
    def drop(arrays):
        for name in [name for name in arrays if name.endswith((".priority", "clash_lead"))]:
            del arrays[name]

    def save():
        cut_short(scaler())
        save_image(scaler().layout().compile(), "image.npz")
        rewrite(drop), rewrite(drop, "image.npz")

    save()
    with pytest.raises(InputError, match="has no array"):
        run(scaler(), resume="saved.npz")
    added = (*archive.ADDED_ARRAYS, "*.priority", "clash_lead")
    with monkeypatch.context() as later:
        later.setattr(archive, "ADDED_ARRAYS", added)
        assert run(scaler(), resume="saved.npz").digest == run(scaler()).digest
        load_image("image.npz")
        Path("saved.npz").unlink()
        save()
        for read in (lambda: run(scaler(), resume="saved.npz"), lambda: load_image("image.npz")):
            with pytest.raises(InputError, match="has no array"):
                read()
    with pytest.raises(InputError, match="if a newer wsesim wrote it"):
        load_image("image.npz")


@pytest.mark.parametrize("field", [".op", ".a", ".target", ".entries"])
def test_the_stored_image_is_checked(upgrade, field):
    def spoil(arrays):
        name = next(name for name in arrays if name.startswith("image.") and name.endswith(field))
        arrays[name][1:] = 120

    cut_short(scaler())
    rewrite(spoil)
    upgrade()
    with pytest.raises(InputError, match="is damaged"):
        run(scaler(), resume="saved.npz")


class Spender(Kernel):
    def pause(self):
        pe.spend(PAUSE)

    @export
    def main(self):
        self.pause()
        pe.release_host()


@pytest.mark.parametrize("translated", [False, True])
@pytest.mark.parametrize("address", [0, 1 << 40])
def test_a_return_address_from_a_checkpoint_is_checked(tmp_path, monkeypatch, address, translated):
    layout, path = Layout(1), tmp_path / "saved.npz"
    layout.place(Spender())
    machine = load_machine("wse3", {"compiler.inline_operations": 0})
    with pytest.raises(CycleLimit):
        Runtime(layout, machine, checkpoint=path, checkpoint_every=0, max_cycles=1000).launch("main")
    arrays = dict(np.load(path))
    arrays["registers"][..., 1:] = address
    write_arrays(path, arrays.items())
    monkeypatch.setattr("wsesim.engine.drivers._NATIVE_AFTER", 0 if translated else 10**9)
    monkeypatch.setattr("wsesim.engine.fast.translations._keep", lambda *_: None)
    with pytest.raises(Fault, match=f"returns to the address {address},"):
        Runtime(layout, machine, resume=path).launch("main")


@pytest.mark.parametrize("version", [1, 2])
def test_every_format_still_resumes(version, engine, refit):
    refit()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*did not record")
        program = load_program(STORED / "relay.py")()
        result = run(program, engine=engine, resume=STORED / f"checkpoint-{version}.npz")
    assert np.array_equal(result.arrays["sums"], 2 * np.arange(300) + 5 + 1000 * (np.arange(300) == 0))
    assert result.constants["router.hop_cycles"] == 2


UNBROKEN = {
    (version, name): wanted
    for version in (1, 2)
    for name, wanted in json.loads((STORED / f"checkpoints-{version}" / "unbroken.json").read_text()).items()
}
# The engine's timing of short vector operations was corrected, so these end sooner, by so many cycles.
SOONER = {
    (1, "glow-exchange"): 4,
    (1, "glow-collective"): 3,
    (1, "conjugate-gradients"): 8,
    (1, "gmg-tuned"): 2,
    (2, "glow-exchange"): 3,
}


@pytest.mark.parametrize(("version", "name"), UNBROKEN)
def test_a_stored_checkpoint_ends_as_its_unbroken_run_did(version, name, engine, cli, monkeypatch, tmp_path):
    """With `fast`, it is first saved again."""
    monkeypatch.chdir(STORED / f"checkpoints-{version}")
    wanted, path = UNBROKEN[version, name], f"{name}.npz"
    command = f"run {wanted['command']} --engine {engine} --json -"
    if engine == "fast":
        limit, again = (np.load(path)["cycle"] + wanted["cycles"]) // 2, tmp_path / "again.npz"
        first = cli(
            f"{command} --resume {path} --checkpoint {again} --checkpoint-every 0 --max-cycles {limit}"
        )
        assert "still running" in first.err and np.load(again)["wsesim_checkpoint"] == 2
        path = again
    status, out, _ = cli(f"{command} --resume {path}")
    result = json.loads(out)
    sooner = SOONER.get((version, name), 0)
    assert (status, result["cycles"]) == (0, wanted["cycles"] - sooner)
    assert sooner or result["digest"] == wanted["digest"]  # it holds the times at which PEs finish
    kept = {key: value for key, value in wanted["program"].items() if key not in ("code_bytes", "data_bytes")}
    if "total_cycles" in kept:
        kept["total_cycles"] = pytest.approx(kept["total_cycles"], abs=sooner)
    assert {key: result["program"][key] for key in kept} == kept  # the sizes are today's estimates


@pytest.mark.filterwarnings("ignore:.*did not record")
class TestVersion1:
    FOLDER = STORED / "checkpoints-1"

    def gemv(self):
        return load_program("gemv")(m=16, n=12, width=2, height=2)

    def test_other_machines_are_refused(self, refit):
        refit()
        for name, settings in (
            ("gemv-wse2", {}),
            ("gemv", {"machine": "wse3-simfab"}),
            ("gemv", {"overrides": {"router.hop_cycles": 12}}),
        ):
            with pytest.raises(InputError, match="another machine"):
                run(self.gemv(), resume=self.FOLDER / f"{name}.npz", **settings)

    def test_a_constant_that_the_user_had_set_must_be_set_again(self):
        def set_constant(arrays):
            constants = json.loads(arrays["machine"].tobytes()) | {"clock_mhz": 900}
            arrays["machine"] = np.frombuffer(json.dumps(constants).encode(), np.uint8)

        rewrite(set_constant, shutil.copy(self.FOLDER / "gemv.npz", "saved.npz"))
        with pytest.raises(InputError, match="whose clock_mhz is 900"):
            run(self.gemv(), resume="saved.npz")
        run(self.gemv(), resume="saved.npz", overrides={"clock_mhz": 900})

    def test_an_edited_program_is_refused(self):
        Path("relay.py").write_text((STORED / "relay.py").read_text().replace("1000", "1001"))
        with pytest.raises(InputError, match="another program: the source code differs"):
            run(load_program("relay.py")(), resume=STORED / "checkpoint-1.npz")

    def test_another_constant_in_the_same_source_is_refused(self):
        def other_constant(arrays):
            arrays["code.constant"][arrays["code.constant"] == 1000] = 1001

        rewrite(other_constant, shutil.copy(STORED / "checkpoint-1.npz", "saved.npz"))
        with pytest.raises(InputError, match="a constant in its PE code differs"):
            run(load_program(STORED / "relay.py")(), resume="saved.npz")

    def test_lines_of_edited_files_are_named_but_not_quoted(self):
        glow = load_program("gmg_vcycle")(size=4)
        for path in (self.FOLDER / "glow-collective.npz", "saved.npz"):
            error = cut_short(glow, 30_000, resume=path)
            assert (str(error.source), error.source.text) == ("wsesim/lib/stencil.py (as it was):65", "")
            assert "called from <gmg_vcycle.py>:358: \n" in str(error)

    @pytest.mark.parametrize(
        ("ending", "lines"),
        [
            ("overrun", ["return self.x[index]", "self.total = self.get(self.total)"]),
            ("doubt", ["an assertion fails: it has counted", "assert self.total == 0"]),
            ("hang", ["release_host", "troubled.py:30"]),
            ("spin", ["is in the loop", "while self.total > 0:"]),
        ],
    )
    def test_old_code_prints_and_explains_its_failures(self, upgrade, capsys, ending, lines):
        upgrade(moves_data=False)
        program = load_program(self.FOLDER / "troubled.py")(ending=ending)
        with pytest.warns(ProgramWarning, match="did not record"):
            cut_short(program, 1200, resume=self.FOLDER / "troubled.npz")
        for path in (self.FOLDER / "troubled.npz", "saved.npz"):
            with pytest.raises(SimulationError) as caught:
                run(program, resume=path, max_cycles=10_000)
            assert all(line in str(caught.value) for line in lines), caught.value
            assert capsys.readouterr().out.endswith(": total 100\n")

    def test_the_migrated_image_runs_from_its_start_with_a_profile(self):
        program = self.gemv()
        image = Runtime(program.layout(), resume=self.FOLDER / "gemv.npz").image
        with Runtime(image, profile=True) as runtime:
            program.host(runtime)
        assert runtime.digest() == UNBROKEN[1, "gemv"]["digest"]
        assert runtime.profile().cycles == UNBROKEN[1, "gemv"]["cycles"]


def test_a_stored_name_of_a_file_may_be_no_path(tmp_path):
    with np.load(STORED / "checkpoints-1" / "gemv.npz") as stored:
        arrays = dict(stored)
    names = ["a\0.py"] * len(json.loads(arrays["code.files"].astype(np.uint8).tobytes()))
    arrays["code.files"] = np.frombuffer(json.dumps(names).encode(), np.uint8)
    np.savez(tmp_path / "altered.npz", **arrays)
    program = load_program("gemv")(m=16, n=12, width=2, height=2)
    with pytest.warns(match="did not record"):
        result = run(program, resume=tmp_path / "altered.npz")
    assert result.cycles == UNBROKEN[1, "gemv"]["cycles"]
