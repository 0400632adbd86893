"""The report in headless Chromium, used as a person would use it."""

import os
import time

import numpy as np
import pytest

from bottlenecks import Chain, Copies, SharedLink, SlowPe
from gemv import Gemv
from gmg_vcycle import GmgVcycle
from observe.browser import find_programs, started_browser
from profiled_programs import MARKUP, WORDS, Talk, enlarged, with_markup
from summa import Summa
from two_pes import TwoPes
from wsesim import ProgramWarning, run
from wsesim.observe.profile import ranked_lines

END, HOME, PAGE_DOWN, UP = "\ue010", "\ue011", "\ue00f", "\ue013"  # keys


@pytest.fixture(scope="module")
def browser():
    if not (programs := find_programs()):
        give_up = pytest.fail if os.environ.get("WSESIM_REQUIRE_BROWSER") else pytest.skip
        give_up("needs chromium and chromedriver on PATH; on Debian, install chromium-driver")
    with started_browser(*programs) as started:
        yield started


@pytest.fixture
def visit(browser, tmp_path):
    def open_report(result):
        result.write_report(tmp_path / "report.html")
        browser.open(tmp_path / "report.html")
        return browser

    yield open_report
    assert browser.complaints() == []


@pytest.fixture(scope="module")
def glow():
    return run(GmgVcycle(size=16, max_iterations=1), threads=1, profile=True)


def test_the_heat_map_follows_the_measure(visit, glow):
    page, profile = visit(glow), glow.profile
    assert f"{glow.cycles:,}" in page.text("#facts") and "simulated" in page.text("header")
    assert page.text("#binned") == ""
    before = page.pixels("#heat canvas")
    page.select("#measure", "waiting to receive")
    assert page.pixels("#heat canvas") != before
    page.point("#heat canvas", 3.5 / 16, 5.5 / 16)
    waited = profile.by_state[5, 3, :, profile.activities.index("receive_wait")].sum()
    assert page.text("#heat .readout").startswith(f"PE (3, 5): {waited:,} cycles")
    page.click("#states button")
    page.point("#heat canvas", 0.5 / 16, 2.5 / 16)
    spent = profile.by_state[2, 0, profile.states.index(page.text("#states button"))].sum()
    assert page.text("#heat .readout").startswith(f"PE (0, 2): {spent:,} cycles")


def test_playback_plays_pauses_and_seeks(visit, glow):
    page = visit(glow)
    start, picture = page.text("#frame-cycles"), page.pixels("#playback canvas")
    page.click("#play")
    deadline = time.monotonic() + 60
    while page.text("#frame-cycles") == start:
        assert time.monotonic() < deadline
    page.press("#frame", HOME)
    page.click("#play")
    assert page.text("#play") == "Play"
    page.press("#frame", END)
    assert page.text("#frame-cycles").endswith(f"to {glow.cycles - 1:,}")
    page.click("#timeline")
    assert abs(int(page.evaluate("byId('frame').value")) - glow.profile.busy.shape[-1] / 2) <= 1
    assert page.pixels("#playback canvas") != picture


def test_links_and_routes_follow_the_color(visit, glow):
    page = visit(glow)
    page.select("#link-color", "1")
    page.select("#link-side", "east")
    page.point("#link-map canvas", 1.5 / 16, 4.5 / 16)
    assert page.text("#link-map .readout").startswith(
        f"PE (1, 4): {glow.profile.hops[4, 1, 1, 1]:,} wavelets"
    )
    assert "PE (0, 0): from ramp; to east" in page.texts("#routes title")
    page.select("#route-color", "1")
    assert "PE (1, 0): from ramp; to east" in page.texts("#routes title")
    page.press("#route-x", END)
    assert page.texts("#routes title")[-1].startswith("PE (15, 11)")


def test_glow_has_its_states_its_symbols_and_a_roofline(visit, glow):
    page = visit(glow)
    assert len(page.texts("#diagram .state")) == 28
    assert "CONV_CHECK → INIT" in page.texts("#diagram .transition")
    assert "saved_u" in page.texts("#sram td")
    assert "smooth" in page.text("#u-shape") and len(page.texts("#u-shape polyline")) == 6
    assert len(page.texts("#level-roofline circle")) == 2 * len(glow.program["levels"])
    assert any(label.startswith("1, 2") for label in page.texts("#roofline text"))  # their points coincide


def test_a_program_without_states_or_counts_of_its_own_has_a_roofline(visit):
    page = visit(run(TwoPes(), profile=True))
    assert "No kernel has a state machine" in page.text("main") and "by level" not in page.text("main")
    assert page.texts("#roofline circle")[:2] == ["the run, memory", "(launch), memory"]


def test_a_run_without_a_launch_has_a_page(visit):
    class Nothing(Talk):
        def host(self, runtime):
            pass

    text = visit(run(Nothing(), critical_path=True)).text("main")
    assert "The run has no cycles" in text and "NaN" not in text


def test_markup_stays_text(visit, talk, tmp_path):
    page = visit(with_markup(talk, tmp_path))
    assert page.text("#title") == f"{MARKUP} on {MARKUP}"
    for selector in ("#states button", "#lines code", "#sram td", "#diagram .state title"):
        assert MARKUP in page.texts(selector)
    assert page.texts("#lines button") == ["<i>&amp;.py:1"]
    assert (len(page.texts("script")), page.texts("img")) == (2, [])


def test_a_large_mesh_says_that_it_is_binned(visit, talk):
    page = visit(enlarged(talk, 512, states=2, lines=2, colors=1))
    assert "mean of 8 \N{MULTIPLICATION SIGN} 8 PEs" in page.text("#binned")
    page.point("#heat canvas", 63.5 / 64, 0.5 / 64)
    assert page.text("#heat .readout").startswith("Mean of PEs (504\N{EN DASH}511, 0\N{EN DASH}7)")
    page.press("#route-y", END)
    assert page.texts("#routes title")[-1].startswith("PE (11, 511)")


@pytest.fixture(scope="module")
def summa():
    with pytest.warns(ProgramWarning, match="bank clashes"):
        return run(Summa(m=32, k=32, n=256, side=4), critical_path=True)


def test_bank_clashes_can_be_found(visit, summa):
    page, (clash,) = visit(summa), summa.profile.clashes
    assert "bank clashes cost" in page.text("#warnings")
    for operand in clash.operands:
        assert f"{operand.name} at {operand.address:,}, bank {operand.bank}" in page.text("#clashes")
        assert operand.name in page.texts(f"#banks tr:nth-child({operand.bank + 1}) .clashing")
    assert clash.cure in page.text("#clashes") and clash.cure in page.text("#advice")
    page.select("#measure", "bank clashes")
    assert page.text("#heat .scale") == f"{clash.cycles // 16:,} cycles everywhere"


def test_routes_and_transitions_that_a_run_makes_are_drawn(visit, summa):
    page = visit(summa)
    assert "BROADCAST → MULTIPLY" in page.texts("#diagram .transition")
    assert "PE (1, 1): from north, south; to north, south, ramp" in page.texts("#routes title")
    page.select("#route-time", "after the run")
    assert "PE (1, 3): from ramp; to north" in page.texts("#routes title")


def test_the_critical_path_is_drawn_on_the_mesh(visit):
    page = visit(run(Chain(), critical_path=True))
    ends = "[...document.querySelectorAll('.arrow')].map(arrow => arrow.dataset.to)"
    assert page.evaluate(ends) == [f"{x},0" for x in range(1, 16)]
    assert "16 PEs in a row" in page.text("#advice") and "self.outbox[:] = self.x" in page.text("#path-lines")
    page.press("#path-last", PAGE_DOWN * 5)
    assert 5 < len(page.evaluate(ends)) < 10


def test_the_path_does_not_blot_out_a_thin_mesh(visit):
    page = visit(run(Gemv(m=4, n=300, width=300, height=1), critical_path=True))
    boxes = "[...document.querySelectorAll(arguments[0])].map(e => e.getBoundingClientRect())"
    heads, (canvas,) = (page.evaluate(boxes, name) for name in (".arrow polygon", "#path-map canvas"))
    covered = sum(head["width"] * head["height"] for head in heads)
    assert len(heads) > 10 and covered < 0.2 * canvas["width"] * canvas["height"]


def test_a_seam_is_drawn_and_has_the_busiest_link(visit):
    result = run(Talk(), "wse3x2", overrides={"mesh.origin_x": 760}, profile=True)
    page, in_use = visit(result), f"{27 * WORDS / result.cycles:.1%}"
    assert "mesh.origin_x=760" in page.text("#options")
    assert "from PE (1, 0)" in page.text("#busiest-link") and in_use in page.text("#busiest-link")
    assert page.texts("#links td")[3:] == ["(1, 0) east", str(WORDS), in_use]
    seam, canvas = (
        page.evaluate(f"document.querySelector('#heat {name}').getBoundingClientRect()")
        for name in (".seam", "canvas")
    )
    assert seam["x"] == pytest.approx(canvas["x"] + 2 / 3 * canvas["width"], abs=2)


def test_a_pe_is_compared_with_its_neighbours(visit):
    result = run(SlowPe(), profile=True)
    page = visit(result)
    vector = result.profile.by_state.sum(axis=2)[..., result.profile.activities.index("vector")]
    assert "--critical-path" in page.text("#critical-path")
    page.point("#heat canvas", 2.5 / 4, 1.5 / 3, clicks=True)
    assert page.texts("#pe th")[1:3] == ["PE (2, 1)", "west: PE (1, 1)"]
    own, west = vector[1, 2], vector[1, 1]
    assert page.texts("#pe tr:nth-child(2) td")[:3] == [
        "vector",
        f"{own:,}",
        f"{west:,} \N{MINUS SIGN}{own - west:,}",
    ]
    page.press("#pe-y", UP)
    assert page.texts("#pe th")[1] == "PE (2, 2)" and len(page.texts("#pe th")) == 5


def test_the_busiest_link_waiting_and_the_lines_share_are_given(visit):
    result = run(SharedLink(), profile=True)
    page = visit(result)
    assert "goes east from PE (1, 0). It carries 4,000 wavelets on colors 3, 5" in page.text("#busiest-link")
    assert page.texts("#latencies td")[:2] == ["3", "2,000"]
    assert page.texts("#states th")[3] == page.texts("#lines th")[4] == "Waiting"
    top = max(ranked_lines(result.profile), key=lambda line: line.cycles)
    assert page.texts("#lines td")[4] == f"{top.waiting / 8:,.0f}"
    idle = result.counters["idle_cycles"] / (8 * result.cycles)
    assert f"take {1 - idle:.1%} of the cycles" in page.text(
        "#lines"
    ) and f"idle for {idle:.1%}" in page.text("#lines")


def test_small_differences_look_small_unless_the_scale_is_stretched(visit, summa):
    page = visit(summa)
    greens = """[...((copy) => {
        copy.drawImage(document.querySelector('#heat canvas'), 0, 0);
        return copy.getImageData(0, 0, 4, 4).data;
    })(document.createElement('canvas').getContext('2d'))]"""
    assert np.ptp(page.evaluate(greens)[1::4]) < 10 and page.text("#heat .scale").startswith("0")
    page.click("#stretch")
    assert np.ptp(page.evaluate(greens)[1::4]) > 200


def test_after_back_the_pictures_follow_the_controls(visit, glow, tmp_path):
    def looks():
        chosen = page.evaluate("['measure', 'link-color', 'route-color', 'frame'].map(id => byId(id).value)")
        pictures = [page.pixels(f"#{name} canvas") for name in ("heat", "link-map", "playback")]
        return chosen, pictures, page.texts("#routes title")

    page = visit(glow)
    page.select("#measure", "waiting to receive")
    page.select("#link-color", "1")
    page.select("#route-color", "1")
    page.press("#frame", END)
    before = looks()
    (tmp_path / "other.html").write_text("<p>elsewhere")
    page.open(tmp_path / "other.html")
    page.call("/back", {})
    assert looks() == before
    page.call("/refresh", {})
    assert looks() == before


def test_sections_can_be_linked_to(visit, glow, tmp_path):
    page = visit(glow)
    assert page.texts("nav a") == page.texts("section:not([hidden]) h2")
    page.click("nav a[href='#sram-map']")
    address = page.evaluate("location.href")
    page.call("/url", {"url": "about:blank"})
    page.call("/url", {"url": address})
    assert 0 <= page.evaluate("byId('sram-map').getBoundingClientRect().top") < 100


def test_the_playback_leaves_out_the_hosts_copies(visit):
    result = run(Copies(), timed_copies=True, critical_path=True)
    page = visit(result)
    assert result.copy_cycles > 20 * result.kernel_cycles
    assert int(page.evaluate("byId('frame').max")) >= 63
    page.press("#frame", END)
    assert page.text("#frame-cycles").endswith(f"to {result.kernel_cycles - 1:,}")
    assert "the host's copies" in page.text("#path-causes")
