"""Machine files and `--set`. A machine that is accepted runs a program."""

import json
from pathlib import Path

from fuzz.commands import STORED, wsesim
from fuzz.harness import fuzz
from fuzz.mutations import TOKENS, spoil_file, spoil_text
from wsesim.machine import DEFAULTS, FAMILIES

PROGRAMS = {
    "mesh": [["two_pes"], ["two_pes", "--n", "70", "--engine", "tick"], ["two_pes", "--profile"]],
    "ipu": [[Path(__file__).with_name("tiny_ipu.py")]],
}


def some_settings(rng, family):
    """Values that each constant admits, often at the ends of its range."""

    def value(constant):
        def number():
            low, high = constant.low, constant.high
            drawn = rng.choice((low, high, rng.randint(low, high), rng.randint(low, min(high, low + 8))))
            return 1 << drawn.bit_length() - 1 if constant.power_of_two else drawn

        if constant.kind is list:
            return [number() for _ in range(rng.randint(constant.items[0], 8))]
        return rng.random() < 0.5 if constant.kind is bool else number()

    chosen = rng.sample(list(FAMILIES[family].items()), rng.choice((1, 2, 4, 12)))
    return [f"{key}={json.dumps(value(constant))}" for key, constant in chosen]


def run(rng, family, *words):
    wsesim("run", *rng.choice(PROGRAMS[family]), "--max-cycles", 300_000, "--json", "result.json", *words)


def test_machine_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sample = (STORED / "machine-1.toml").read_text()

    def machine_file(rng):
        family = rng.choice(list(FAMILIES))
        text = "\n".join([f'base = "{DEFAULTS[family]}"', *some_settings(rng, family)])
        if family == "mesh" and rng.random() < 0.5:
            text = sample
        Path("machine.toml").write_bytes(spoil_file(rng, text) if rng.random() < 0.8 else text.encode())
        wsesim("machines", "machine.toml")
        run(rng, family, "--machine", "machine.toml")

    fuzz(machine_file, trials=20)


def test_overrides(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def override(rng):
        family = rng.choice(list(FAMILIES))
        first, *others = some_settings(rng, family)
        hostile = f"{first.partition('=')[0]}={rng.choice(TOKENS)}"
        first = rng.choice((first, hostile, spoil_text(rng, first)))
        run(rng, family, *(f"--set={setting}" for setting in (*others, first)))

    fuzz(override, trials=20)
