from pathlib import Path

from wsesim import Runtime, load_program
from wsesim.machine import machine_names
from wsesim.machine.mesh import CONSTANTS


def test_check_prints_the_footprint(cli):
    (kernel,) = Runtime(load_program("two_pes")(n=1000).layout()).footprint()
    status, out, err = cli("check two_pes --n 1000 --set sram.bytes=20000")
    assert (status, err) == (0, "")
    lines = [" ".join(line.split()) for line in out.splitlines()]
    assert lines[0] == "Pair, on 2 PEs"
    assert lines[1].startswith(f"SRAM {kernel['data_bytes'] + kernel['code_bytes']:,} of 20,000 bytes")
    assert f"{kernel['code_bytes']:,} of code (an estimate)" in lines
    assert {"largest symbols x 4,000 bytes", "colors 1 of 24: 0", "input queues 1 of 8: 2"} <= set(lines)


def test_check_simulates_nothing(write_program, cli, monkeypatch):
    monkeypatch.setattr("wsesim.host.simulation.base.Simulation", None)
    write_program("def host(self, _): raise RuntimeError")
    assert cli("check demo.py").status == 0


def test_check_refuses_what_does_not_fit(refused):
    assert "bytes of SRAM" in refused("check two_pes --n 20000")


def test_machines_lists_them_all(cli):
    assert set(machine_names()) <= set(cli("machines").out.split())


def test_machines_describes_every_constant(cli):
    Path("m.toml").write_text(
        'base = "wse3"\nrouter.hop_cycles = { value = 3, status = "fitted", source = "[/me]" }'
    )
    out = cli("machines m.toml").out
    assert all(f"\n{key} = " in out for key in CONSTANTS)
    assert (
        "\nrouter.hop_cycles = 3  (fitted)\n    From one router to the next\n"
        "    range: a whole number from 1 to 100000\n    source: [/me]\n"
    ) in out
