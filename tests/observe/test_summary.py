import dataclasses
import inspect
import json
import linecache
import pickle
from html import escape

import numpy as np
import pytest

from profiled_programs import MARKUP, Talk, enlarged, with_markup
from wsesim import InputError, run


def test_the_summary_agrees_with_the_counters(talk):
    summary = json.loads(talk.to_json())["profile"]
    assert sum(summary["activities"].values()) == talk.pes * talk.cycles
    assert all(cycles == talk.counters[f"{name}_cycles"] for name, cycles in summary["activities"].items())
    assert summary["states"]["THINK"]["declared"] == 5000
    waits, thinks = summary["lines"][:2]
    texts = [linecache.getline(inspect.getfile(Talk), line["line"]).strip() for line in (waits, thinks)]
    assert texts == ["self.x[:] = self.inbox", "pe.spend(self.think)"]
    assert thinks["activities"]["declared"] == 5000 and thinks["file"] == "profiled_programs.py"


def test_bank_clashes_are_not_counted_twice(talk):
    source = talk.profile.lines[1][0]
    lines, by_line = [(source, "vector"), (source, "bank_clash")], np.array([[[10, 4], [5, 1]]])
    result = dataclasses.replace(
        talk, profile=dataclasses.replace(talk.profile, lines=lines, by_line=by_line)
    )
    (line,) = json.loads(result.to_json())["profile"]["lines"]
    assert (line["cycles"], line["bank_clash"]) == (15, 5)


def test_a_profile_changes_no_result_and_is_not_copied():
    class Keeping(Talk):
        def host(self, runtime):
            self.runtime = runtime
            super().host(runtime)

    program = Keeping()
    plain, profiled = run(Talk()), run(program, profile=True)
    assert plain.profile is None
    assert (plain.digest, plain.counters) == (profiled.digest, profiled.counters)
    assert np.shares_memory(profiled.profile.by_line, program.runtime.profile().by_line)


def test_a_profiled_result_can_go_to_another_process(talk):
    assert pickle.loads(pickle.dumps(talk)).to_json() == talk.to_json()


def test_what_was_not_recorded_cannot_be_written(tmp_path):
    with pytest.raises(InputError, match="profile=True"):
        run(Talk()).write_report(tmp_path / "out")
    with pytest.raises(InputError, match="trace_pes="):
        run(Talk(), profile=True).write_trace(tmp_path / "out")
    with pytest.raises(InputError, match='or "auto"'):
        run(Talk(), trace_pes="all")
    assert not list(tmp_path.iterdir())


def test_a_notebook_shows_markup_as_text(talk, tmp_path):
    result = with_markup(talk, tmp_path)
    shown = result._repr_html_()
    assert escape(MARKUP) in shown and f"{talk.cycles:,}" in shown and result.profile._repr_html_() in shown
    assert not any(tag in shown for tag in ("<script", "<img", "<i>"))


def test_the_entry_of_a_state_is_shown_with_its_name(talk):
    shown = talk.profile._repr_html_()
    assert "@state def TALK(self):" in shown and "(none) is outside any state" in shown


def test_a_notebook_shows_little_of_a_large_result(talk):
    program = {f"key{number}": list(range(1000)) for number in range(100)}
    shown = dataclasses.replace(enlarged(talk, 4, 200, 200, 1), program=program)._repr_html_()
    assert len(shown) < 12_000 and "and 84 more" in shown
