import os
from pathlib import Path

from wsesim.runs import bundled


def test_a_copy_of_a_program_runs_and_is_never_replaced(cli, refused):
    assert cli("copy two_pes") == (0, "Wrote two_pes.py\n", "")
    assert cli("run two_pes.py").status == 0
    Path("two_pes.py").write_text("mine")
    assert "two_pes.py is there already" in refused("copy two_pes.py")
    assert Path("two_pes.py").read_text() == "mine"
    assert "did you mean row_sum?" in refused("copy rowsum")


def test_a_project_from_a_read_only_installation_can_be_edited_and_run(cli, monkeypatch, tmp_path):
    monkeypatch.setattr(bundled, "_PACKAGE", tmp_path / "wsesim")
    os.makedirs("wsesim/programs/sum/__pycache__")
    Path("wsesim/programs/sum/__pycache__/run.pyc").touch()
    Path("wsesim/programs/sum/commands.sh").touch(0o500)
    cli("copy sum")
    (script,) = Path("sum").iterdir()
    assert (script.name, script.stat().st_mode & 0o777) == ("commands.sh", 0o700)
