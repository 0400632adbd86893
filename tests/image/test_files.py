"""Image files."""

import json
from pathlib import Path

import numpy as np
import pytest

from images import BY_HAND, assert_same_tables, without_quotes
from random_programs import Case, differences
from wsesim import Fault, InputError, Runtime, load_image, load_machine, load_program, parse_image, save_image

STORED = Path(__file__).parents[1] / "stored"

pytestmark = pytest.mark.usefixtures("scratch_folder")


@pytest.mark.parametrize("seed", range(20, 26))
def test_a_saved_image_runs_as_the_compiled_one_does(seed):
    case = Case(seed)
    compiled, image = case.run("fast"), case.image
    save_image(image, "case.npz")
    case.image = load_image("case.npz")
    assert_same_tables(image, case.image)
    assert not differences(without_quotes(compiled), without_quotes(case.run("fast")))


@pytest.mark.parametrize("name", ["image-1.npz", "image-1.txt"])
def test_every_format_still_opens_and_runs(name):
    program = load_program("conjugate_gradients")(width=2, height=2, depth=4)
    with Runtime(load_image(STORED / name)) as runtime:
        report = program.host(runtime)
    assert report["iterations"] == 7 and report["error"] < 1e-6
    assert runtime.cycles == 10901 or name.endswith(".txt")  # which only names its machine


def test_a_fault_quotes_the_source_beside_the_image(cli, write_program):
    path = write_program()
    path.write_text(path.read_text().replace("        pass\n", "        self.x[pe.x + 4] = 0\n"))
    assert cli("check demo.py --image demo.npz").status == 0
    with pytest.raises(Fault, match=r"demo.py:\d+: .*\n    self.x\[pe.x \+ 4\] = 0"):
        Runtime(load_image("demo.npz")).launch("hang")


def test_it_names_no_folder(tmp_path, write_program):
    (machine := tmp_path / "mine.toml").write_text('base = "wse3"\nclock_mhz = 500\n')
    save_image(load_program(write_program())().layout().compile(load_machine(machine)), "demo.npz")
    assert tmp_path.name.encode() not in Path("demo.npz").read_bytes()
    assert load_image("demo.npz").machine["clock_mhz"] == 500


def test_it_cannot_make_a_report_quote_any_file(tmp_path):
    (tmp_path / "secret.txt").write_text("hunter2\n")
    (tmp_path / "inner").mkdir()
    for file in ("secret.txt", tmp_path / "secret.txt", "../secret.txt"):
        Path("inner/mine.txt").write_text(BY_HAND.replace("send: ", f"line '{file}', 1\nsend: "))
        assert {source.text for source in load_image("inner/mine.txt").debug.sources} == {""}


def test_it_replaces_only_an_image(write_program, refused):
    save_image(parse_image(BY_HAND), "mine.npz")
    save_image(parse_image(BY_HAND), "mine.npz")
    assert "demo.py would be overwritten" in refused(f"check {write_program()} --image demo.py")


def altered(change):
    save_image(parse_image(BY_HAND), "mine.npz")
    arrays = dict(np.load("mine.npz"))
    header = json.loads(arrays["wsesim_image.header"].tobytes())
    change(arrays, header["image"])
    arrays["wsesim_image.header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    np.savez("mine.npz", **arrays)


def code(arrays, image, field):
    return arrays[f"wsesim_image.{image['code']['array']}.{field}"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda a, i: a["wsesim_image.format"].fill(2), "format 2, and this wsesim reads 1"),
        (lambda a, i: a.pop("wsesim_image.format"), "or no image: it has no array"),
        (lambda a, i: i.pop("kernels"), "its header is wrong: .*`kernels`"),
        (lambda a, i: i.update(registers="many"), "its header is wrong: Expected `int`"),
        (lambda a, i: i["code"].update(stored_shape=[1 << 40]), "larger than itself"),
        (lambda a, i: i["code"].update(type="object"), "its header is wrong"),
        (lambda a, i: i["machine"]["settings"].pop("sram.banks"), "its machine lacks sram.banks"),
        (lambda a, i: i["machine"]["settings"]["sram.banks"].update(value=0), "sram.banks cannot be 0"),
        (lambda a, i: code(a, i, "op")[1:].fill(200), "damaged.*instruction 1 has an unknown op"),
        (lambda a, i: i["kernels"][0].update(data_bytes=4), "x is not aligned, or lies outside"),
    ],
)
def test_an_altered_file_is_refused_with_its_cause(change, cause):
    altered(change)
    with pytest.raises(InputError, match=cause):
        load_image("mine.npz")


def test_a_damaged_file_is_refused_with_its_cause():
    save_image(parse_image(BY_HAND), "mine.npz")
    whole = Path("mine.npz").read_bytes()
    damages = {"it is cut short": whole[:-100], "fails its checksum": whole.replace(b"Sender", b"Sendor")}
    for cause, content in damages.items():
        Path("mine.npz").write_bytes(content)
        with pytest.raises(InputError, match=f"mine.npz is damaged, or no image: .*{cause}"):
            load_image("mine.npz")
    with pytest.raises(InputError, match=r"cannot read missing\.npz"):
        load_image("missing.npz")
