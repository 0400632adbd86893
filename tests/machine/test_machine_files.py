import tomllib
from pathlib import Path

import numpy as np
import pytest

import wsesim.machine
from wsesim import InputError, load_machine
from wsesim.image.constants import MachineConstants
from wsesim.machine import machine_names
from wsesim.machine.files import MAX_MIB
from wsesim.machine.mesh import CONSTANTS
from wsesim.machine.spec import STATUSES, Constant, Setting

BASE = 'base = "wse3"\n'
SLOW = BASE + 'description = "caf\xe9"\n[router]\nhop_cycles = 7\n'


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "mine.toml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_machine(path)

    return load


@pytest.mark.parametrize("name", machine_names())
def test_every_bundled_constant_states_its_status_and_source(name):
    # From the file itself, since the reader fills in what is left out.
    document = tomllib.loads(Path(wsesim.machine.__file__).with_name(f"{name}.toml").read_text("utf-8"))
    entries = document | {
        f"{section}.{key}": entry
        for section, content in document.items()
        if isinstance(content, dict)
        for key, entry in content.items()
    }
    for key in entries.keys() & load_machine(name).constants().keys():
        assert entries[key]["status"] in STATUSES and entries[key]["source"].strip(), key
    assert load_machine(name.upper()).name == name


def test_base_supplies_the_rest(load, tmp_path):
    machine, base = load(SLOW), load_machine("wse3")
    changed = {"router.hop_cycles": Setting(7, "assumed", str(tmp_path / "mine.toml"))}
    assert (machine.name, machine.description) == ("mine", "caf\xe9")
    assert machine.settings == {**base.settings, **changed}


@pytest.mark.parametrize(
    "content",
    [
        SLOW.encode("utf-8-sig"),
        SLOW.encode("utf-16"),
        SLOW.replace("\n", "\r\n"),
        SLOW.replace("\n", "\r"),
        SLOW + "# a comment\N{LINE SEPARATOR}from a web page",
        'Base = "WSE3"\n[Router]\nHop_Cycles = { Value = 7, Status = "Fitted" }',
        BASE + "router.hop_cycles = 7",
        BASE + '"router.hop_cycles" = 7',
        BASE + "[router.hop_cycles]\nvalue = 7",
        BASE + 'format = "1"\nrouter.hop_cycles = "7"',
    ],
)
def test_ways_to_write_a_file(load, content):
    assert load(content)["router.hop_cycles"] == 7


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("", "constants have no value"),
        ('base = "wse"', "did you mean wse"),
        (BASE + "format = 2\n[labels]\nname = 'x'", "has the format 2, and this wsesim reads 1"),
        (BASE + "format = true", "format cannot be True"),
        (BASE + 'name = "\\u001b[2J"', "without control codes"),
        (BASE + "description = [1]", "give text in quotes"),
        (BASE + 'clock_mhz = "5\\nmore = 6"', "clock_mhz cannot be"),
        pytest.param(BASE + "clock_mhz = 0x" + "f" * 5000, "cannot be something so large", id="digits"),
        pytest.param(BASE + "a." * 101 + "a = 1", "line 2 has over 100 dots", id="dots"),
        pytest.param(BASE + "k" * 5000 + " = 1", "no machine constant 'k{76}[.]", id="long key"),
        (BASE + "clock_mhz =\n", "not valid TOML.*line 2"),
        (BASE + "clock_mhz =\N{NO-BREAK SPACE}1", "no-break spaces"),
        (SLOW.encode("latin-1"), "not UTF-8"),
        pytest.param("#" * ((MAX_MIB << 20) + 1), "has over 1 MiB", id="huge"),
        (SLOW + "hop_cycle = 1", "did you mean router.hop_cycles"),
        (SLOW + "HOP_CYCLES = 1", "given twice"),
        (SLOW + "clock_mhz = 1", r"clock_mhz is inside \[router\]"),
        ("[router]\n" + BASE, r"base is inside \[router\]"),
        (BASE + "clock_mhz = 0", "from 1 to 100000"),
        (BASE + 'clock_mhz = { status = "fitted" }', "malformed"),
        (BASE + 'clock_mhz = { value = 1, sorce = "" }', "malformed"),
        (BASE + 'clock_mhz = { value = 1, status = "fited" }', "did you mean fitted"),
    ],
)
def test_a_bad_file_is_refused_by_name(load, content, expected):
    with pytest.raises(InputError, match=expected) as caught:
        load(content)
    assert "mine.toml" in str(caught.value)


@pytest.mark.parametrize(
    ("key", "given", "value"),
    [
        ("sram.bytes", " 65_536 ", 65536),
        ("sram.bytes", "0x10000", 65536),
        ("sram.bytes", np.int32(65536), 65536),
        ("clock_mhz", "1.1e3", 1100),
        ("router.several_inputs", "True", True),
        ("queues.input_words", "[2, 4]", [2, 4]),
        ("queues.input_words", (2, np.int64(4)), [2, 4]),
        ("host.reserved_colors", "[]", []),
    ],
)
def test_overrides(key, given, value):
    base = load_machine()
    assert load_machine(base, {key.upper(): given}).settings[key] == Setting(value, "assumed", "override")
    assert base[key] != value


@pytest.mark.parametrize(
    ("key", "given"),
    [
        ("router.hop_cycles", "1.5"),
        ("router.hop_cycles", "true"),
        ("router.hop_cycles", ""),
        ("sram.bytes", "48k"),
        ("sram.banks", "3"),
        ("clock_mhz", "nan"),
        ("router.several_inputs", "1"),
        ("queues.input_words", "4"),
        ("queues.input_words", "[]"),
        ("queues.input_words", "[4, 1]"),
    ],
)
def test_a_value_of_the_wrong_kind_is_refused(key, given):
    with pytest.raises(InputError, match=f"{key} cannot be"):
        load_machine(overrides={key: given})


def test_ranges_include_their_ends_and_no_more():
    base = load_machine()
    for key, constant in CONSTANTS.items():
        if constant.kind is bool:
            continue
        for end, beyond in ((constant.low, constant.low - 1), (constant.high, constant.high + 1)):
            inside, outside = ([end], [beyond]) if constant.kind is list else (end, beyond)
            assert load_machine(base, {key: inside})[key] == inside
            with pytest.raises(InputError, match=constant.allowed):
                load_machine(base, {key: outside})


def test_a_file_older_than_a_constant_gets_its_default(monkeypatch):
    monkeypatch.setitem(CONSTANTS, "core.release_cycles", Constant("Releasing the host", default=3))
    old = Path(__file__).parents[1] / "stored" / "whole-machine-1.toml"
    assert load_machine(old).settings["core.release_cycles"] == Setting(3, "assumed", "default")
    assert load_machine("wse2", {"core.release_cycles": 5})["core.release_cycles"] == 5


def test_a_row_of_the_table_makes_a_field_of_the_engine(monkeypatch):
    monkeypatch.setitem(CONSTANTS, "core.release_cycles", Constant("", default=3, in_engine=True))

    class Constants(MachineConstants, table=CONSTANTS):
        pass

    record = Constants.zeros(1)
    Constants.fill(record, load_machine("wse3", {"router.switch_colors": [0, 2, 2]}))
    assert record[["release_cycles", "switch_colors", "paired_moves"]].item() == (3, 0b101, True)


def test_two_constants_cannot_share_a_field_of_the_engine():
    with pytest.raises(TypeError, match=r"core\.banks needs another name"):

        class Constants(MachineConstants, table=CONSTANTS | {"core.banks": Constant("", in_engine=True)}):
            pass
