"""The app in a real browser, against a Streamlit app of one slider and one chart."""

import shutil
import statistics
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
import psutil

from .harness import Result

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from support import app_corpora
from support.browser import ROOT, Tab, chromium, expect, serve

PEER = """
import numpy as np
import streamlit as st

seconds = np.random.default_rng(0).lognormal(1.5, 0.45, 3000)
limit = st.slider("Maximum", 0.1, 20.0, 6.0, 0.1)
with st.container(key="figures"):
    st.metric("Kept", f"{np.minimum(seconds, limit).sum():.1f}")
st.bar_chart(np.histogram(np.minimum(seconds, limit), 50)[0])
"""
# Resolves with the milliseconds from the next key press to the frame that shows new figures.
STOPWATCH = """() => {
    const figures = () => document.querySelector('.st-key-figures').textContent.replace(/≈ /g, '');
    const before = figures();
    window.lap = new Promise(resolve => addEventListener('keydown', () => {
        const start = performance.now();
        const look = () => figures() === before
            ? requestAnimationFrame(look) : resolve(performance.now() - start);
        look();
    }, {once: true, capture: true}));
}"""
MOVES, ROUNDS = 11, 3


def run(scratch):
    peer = scratch / "peer" / "peer.py"
    shutil.copytree(ROOT / ".streamlit", peer.parent / ".streamlit")
    peer.write_text(PEER)
    with chromium() as browser:
        yield first_histogram(browser, peer)
        yield first_mfcc(browser)
        yield from moving_a_control(browser, peer, scratch)
        yield from memory(browser, scratch)


def first_histogram(browser, peer):
    def seconds(**how):
        start = time.perf_counter()
        with serve(**how) as server:
            tab = Tab(browser, server.url, watch=False)
            tab.page.wait_for_function("document.querySelector('.vega-embed .role-mark path')")
            taken = time.perf_counter() - start
            tab.close()
        return taken

    ours, theirs = map(
        min, zip(*[(seconds(), seconds(script=peer)) for _ in range(3)], strict=True)
    )
    detail = f"{ours:.2f} s, scan included, against {theirs:.2f} s for a one-chart app"
    return Result("Start to first histogram", ours / theirs, "≤", 2, detail)


def first_mfcc(browser):
    """The Clips page in a new server, where imports would show, and in that server's next tab."""

    def seconds(server):
        tab = Tab(browser, server.url, watch=False).settle()
        tab.page.wait_for_timeout(2000)  # a user reading the first page
        link = tab.page.get_by_test_id("stTopNavLink").filter(has_text="Clips", visible=True)
        start = time.perf_counter()
        link.first.click()
        tab.page.wait_for_function("document.querySelector('.st-key-page_clips img')?.naturalWidth")
        taken = time.perf_counter() - start
        tab.close()
        return taken

    def both():
        with serve() as server:
            return seconds(server), seconds(server)

    first, later = map(min, zip(*[both() for _ in range(3)], strict=True))
    detail = f"{first:.2f} s from the click to the picture, against {later:.2f} s"
    return Result("The first MFCC, against one in a warm server", first / later, "≤", 1.5, detail)


def moving_a_control(browser, peer, scratch):
    def latency(tab):
        tab.page.wait_for_selector(".vega-embed .role-mark path", state="attached")
        tab.page.get_by_role("slider").first.focus()
        laps = []
        for _ in range(MOVES):
            tab.page.wait_for_timeout(700)  # a user reading the figures
            tab.page.evaluate(STOPWATCH)
            tab.page.keyboard.press("ArrowLeft")
            laps.append(tab.page.evaluate("window.lap"))
        tab.close()
        return statistics.median(laps)

    def ours(clips):
        path = scratch / f"{clips}" / "lengths.csv"
        path.parent.mkdir(exist_ok=True)
        seconds = np.random.default_rng(0).lognormal(1.5, 0.45, clips).round(3)
        pl.DataFrame({"duration": seconds}).write_csv(path)
        with serve(path) as server:
            tab = Tab(browser, server.url, watch=False).settle()
            return latency(tab.go("Tune").type("Maximum (s)", 6))

    def one_slider():
        with serve(script=peer) as server:
            return latency(Tab(browser, server.url, watch=False))

    rounds = [(one_slider(), ours(3000)) for _ in range(ROUNDS)]  # in turns, as the machine varies
    theirs, small = map(statistics.median, zip(*rounds, strict=True))
    large = ours(1_000_000)
    detail = f"{small:.0f} ms against {theirs:.0f} ms for a one-slider, one-chart app"
    yield Result("Moving a control, 3,000 clips", small / theirs, "≤", 2.5, detail)
    detail = f"{large:.0f} ms to an estimate, against {small:.0f} ms at 3,000 clips"
    yield Result("Moving a control, a million clips", large / small, "≤", 3, detail)


def memory(browser, scratch):
    for number in range(330):
        app_corpora.tone(scratch / "clips" / f"{number:03}.wav", 5 - number / 100, 16000)

    with serve(scratch / "clips") as server:

        def megabytes():
            return psutil.Process(server.process.pid).memory_info().rss / 1e6

        def step(tab, clips):
            for number in clips:
                tab.button("Next clip").click()
                expect(tab.main.locator(".pw-name")).to_have_text(f"{number:03}.wav")
                expect(tab.page.locator("[data-test-script-state=notRunning]")).to_be_attached()

        def visit():
            tab = Tab(browser, server.url, watch=False).settle()
            return tab.go("Tune").go("Batches").go("Clips")

        first = visit()
        step(first, range(1, 21))
        warm = megabytes()
        step(first, range(21, 321))
        stepped = megabytes()
        detail = f"{warm:.0f} MB after 20 clips, {stepped:.0f} MB after 300 more"
        yield Result("Server memory over 300 clips", stepped / warm, "≤", 1.25, detail)
        tabs = [first, *(visit() for _ in range(4))]
        crowded = megabytes()
        detail = f"{stepped:.0f} MB with one tab, {crowded:.0f} MB with {len(tabs)}"
        yield Result("Server memory with five tabs", crowded / stepped, "≤", 1.25, detail)
