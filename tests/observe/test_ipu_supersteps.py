"""Which superstep of an IPU's run is the slowest, and what its sync consists of."""

import json
import re

import pytest

from wsesim import Program, f32, run
from wsesim.cli.profile_tables import step_tables
from wsesim.ipu import ComputeSet, Execute, Vertex, inputs, outputs, updates


class Double(Vertex):
    values = updates(f32)

    def compute(self):
        self.values *= 2.0


class First(Vertex):
    out, values = outputs(f32), inputs(f32)

    def compute(self):
        self.out[0] = self.values[0]


class TwoSteps(Program):
    """One tile of two computes for long. Then it fetches for longer, and hardly computes."""

    def build(self, graph):
        near, far = graph.tensor("near", f32, 1000, 0), graph.tensor("far", f32, 10_000, 1)
        work = ComputeSet("work").add(Double(), values=near)
        look = ComputeSet("look").add(First(), 0, out=graph.tensor("first", f32, 1, 1), values=far)
        graph.export("main", [Execute(work), Execute(look)])

    def host(self, runtime):
        runtime.launch("main")


@pytest.fixture(scope="module")
def result():
    return run(TwoSteps())


def test_a_superstep_is_ranked_with_its_exchanges(result):
    look, work = result.profile.supersteps
    assert (look.name, work.name, look.cycles + work.cycles) == ("look", "work", result.cycles)
    assert look.compute < work.compute == work.cycles < 10_000 < look.exchange
    assert (look.barriers, look.bytes, look.runs) == (2 * result.constants["sync.chip_cycles"], 40_004, 1)
    assert (work.waiting, work.balance, work.active_tiles) == (work.cycles // 2, 0.5, 1)
    assert [step["name"] for step in json.loads(result.to_json())["profile"]["supersteps"]] == [
        "look",
        "work",
    ]
    assert list(list(step_tables(result.profile))[2].columns[0].cells) == ["look", "work"]


def test_sync_is_the_barriers_and_the_waiting(result):
    profile, parts = result.profile, result.profile.sync_shares
    assert parts["barriers"] == 2 * result.constants["sync.chip_cycles"] / result.cycles
    assert sum(parts.values()) == pytest.approx(profile.shares["sync"])
    assert sum(step.waiting for step in profile.supersteps) == pytest.approx(
        parts["waiting"] * result.cycles, abs=2
    )


def test_the_reports_table_accounts_for_its_share_of_sync(result, tmp_path):
    result.write_report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    rows = [re.findall(r"<td.*?>(.*?)</td>", row) for row in re.findall(r"<tr><td.*?</tr>", page)[:2]]
    barriers, waiting = (sum(int(row[at].replace(",", "")) for row in rows) / result.cycles for at in (5, 7))
    assert [row[0] for row in rows] == ["look", "work"]
    assert f"waiting for slower tiles, {waiting:.1%}, and the barriers themselves, {barriers:.1%}" in page
    assert f"sync {barriers + waiting:.1%}" in page
