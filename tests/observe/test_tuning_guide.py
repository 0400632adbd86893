"""Makes the changes of docs/tuning.md, and checks what it says of each."""

import re
import shutil
from pathlib import Path

import pytest

from wsesim import load_program, run

ROOT = Path(__file__).parents[2]


def changed(text, diff):
    for hunk in re.findall(r"^((?:-.*\n)+)((?:\+.*\n)*)", diff, re.MULTILINE):
        old, new = (re.sub(r"(?m)^.", "", lines) for lines in hunk)
        assert text.count(old) == 1
        text = text.replace(old, new)
    return text


@pytest.mark.filterwarnings("ignore::wsesim.ProgramWarning")
def test_each_step_gains_what_the_guide_says(tmp_path):
    shutil.copy(ROOT / "programs/_checks.py", tmp_path)
    text, results = (ROOT / "programs/gemv.py").read_text(), []
    diffs = re.findall(r"```diff\n(.*?)```", (ROOT / "docs/tuning.md").read_text(), re.DOTALL)
    for number, diff in enumerate(["", *diffs]):
        (file := tmp_path / f"step{number}.py").write_text(text := changed(text, diff))
        results.append(run(load_program(file)(m=1024, n=512, width=16, height=16), critical_path=True))
        assert results[-1].failure is None
    first, padded, broadcast, last = results
    clash, chain = first.profile.advice[0], padded.profile.advice[0]
    assert clash.change.startswith("put 4 bytes of padding before 'y_part'")
    assert first.cycles - padded.cycles == clash.gain == 2048
    assert chain.kind == "chain" and chain.source.file.endswith("scatter.py") and chain.pe[1] == 0
    assert chain.gain <= padded.cycles - broadcast.cycles < 2 * chain.gain
    assert all(advice.gain < 0.06 * broadcast.cycles for advice in broadcast.profile.advice)
    lines = broadcast.profile.critical_path.ranked_lines()
    gather = sum(sum(causes.values()) for source, causes in lines if source.file.endswith("scatter.py"))
    assert broadcast.cycles - last.cycles == pytest.approx(gather, rel=0.1)
    assert last.cycles == pytest.approx(0.4 * first.cycles, rel=0.1)
