import json
from importlib.metadata import version

import pytest

FIELDS = """
    max_count: int = option(3, "at most 100% of them")
    tol: float = 0.5
    label: str = "a"
    verbose: bool = True
    data: Path | None = None
    levels: "int | None" = 2
    shape: Literal["v", "w"] = "v"
    width: int = option(16, choices=(16, 32))
    program: str = "p"
"""


@pytest.fixture
def options(write_program, cli):
    write_program(FIELDS)
    return lambda words: json.loads(cli(f"run {words} --json -").out)["options"]


@pytest.mark.parametrize(
    ("words", "name", "value"),
    [
        ("", "max_count", 3),
        ("--max-count 7", "max_count", 7),
        ("--max-count=-7", "max_count", -7),
        ("--tol -1e-3", "tol", -0.001),
        ("--label None", "label", "None"),
        ("--no-verbose", "verbose", False),
        ("--no-verbose --verbose", "verbose", True),
        ("--data 'a b.npy'", "data", "a b.npy"),
        ("--levels 4", "levels", 4),
        ("--levels none", "levels", None),
        ("--shape W", "shape", "w"),
        ("--width 32", "width", 32),
        ("--program q", "program", "q"),
    ],
)
def test_fields_become_options(options, words, name, value):
    assert options(f"demo.py {words}")[name] == value


def test_options_mix_with_the_common_ones(options):
    given = options("--engine tick --threads=1 demo.py --tol 2 --max-cycles 9999 --label b")
    assert (given["tol"], given["label"]) == (2.0, "b")


@pytest.mark.parametrize("line", ["run demo.py --help", "run -h demo.py", "check demo.py -h"])
def test_help_lists_the_programs_options(options, cli, line):
    status, out, _ = cli(line)
    assert status == 0
    for text in ("--max-count N", "100% of them (default: 3)", "--no-verbose", "--shape v|w", "--machine"):
        assert text in out


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("", "a command is missing"),
        ("rnu", "did you mean run?"),
        ("--versoin", "did you mean --version?"),
        ("run", "PROGRAM"),
        ("run demo.py --lable x", "did you mean --label?"),
        ("run demo.py --max_count=1", "did you mean --max-count?"),
        ("run demo.py --verb", "did you mean --verbose?"),
        ("run demo.py extra", "unrecognized arguments: extra"),
        ("run --tol 1 demo.py", "--tol cannot come before PROGRAM"),
        ("run demo.py --tol", "--tol: expected one argument"),
        ("run demo.py --max-count 1.5", "'1.5' is not a whole number"),
        ("run demo.py --max-count none", "'none' is not a whole number"),
        ("run demo.py --shape x", "'x' is not one of v, w"),
        ("run demo.py --engine fats", "did you mean fast?"),
        ("run demo.py --threads 0", "--threads cannot be 0"),
        ("run demo.py --max-cycles -1", "--max-cycles cannot be -1"),
        ("run demo.py --machine wse9", "no machine or machine file 'wse9'"),
        ("run demo.py --set router.hop_cycles", "--set takes KEY=VALUE"),
        ("run demo.py --set hop_cycles=1", "did you mean router.hop_cycles?"),
        ("check demo.py --set router.hop_cycles=0", "from 1 to 100000"),
    ],
)
def test_a_bad_command_line_is_refused(options, refused, line, expected):
    assert expected in refused(line)


@pytest.mark.parametrize("command", ["run", "check"])
@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ("max_cycles: int = 1", "Demo.max_cycles would be the option --max-cycles, which is taken"),
        ("no_x: int = 1\nx: bool = True", "--no-x, which is taken"),
        ("x: list[int] | None = None", "cannot be an option"),
        ("x: int | str = 1", "cannot be an option"),
        ("x: 'Missing' = 1", "'Missing' is not defined"),
        ("x: int", "required: --x"),
    ],
)
def test_a_field_that_cannot_be_filled_is_refused(write_program, refused, command, fields, expected):
    write_program(fields)
    assert expected in refused(f"{command} demo.py")


def test_help_and_version(cli):
    assert cli("--version") == (0, f"wsesim {version('wsesim')}\n", "")
    assert "machines  List" in cli("--help").out
    assert "two_pes" in cli("run --help").out
