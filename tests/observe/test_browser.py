"""The report in headless Chromium, used as a person would use it."""

import os
import time

import pytest

from gmg_vcycle import GmgVcycle
from observe.browser import find_programs, started_browser
from profiled_programs import MARKUP, Talk, enlarged, with_markup
from two_pes import TwoPes
from wsesim import run

END, HOME = "\ue010", "\ue011"  # keys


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
    assert len(page.texts("#roofline circle")) == 2 * len(glow.program["levels"])


def test_a_program_without_states_or_counts_says_so(visit):
    text = visit(run(TwoPes(), profile=True)).text("main")
    assert "reports no operation counts" in text and "No kernel has a state machine" in text


def test_a_run_without_a_launch_has_a_page(visit):
    class Nothing(Talk):
        def host(self, runtime):
            pass

    text = visit(run(Nothing(), profile=True)).text("main")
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
