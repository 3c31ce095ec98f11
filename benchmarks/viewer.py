"""The clip viewer in a real browser: the time from "Next clip" to the next clip's picture."""

import statistics
import sys
from pathlib import Path

from .harness import Result

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from support.browser import ROOT, Tab, chromium, serve

# Resolves with the milliseconds from the next click to the frame that shows another clip's name
# and has decoded all of its pictures.
STOPWATCH = """() => {
    const images = () => [...document.querySelectorAll('.st-key-page_clips img')];
    const name = () => document.querySelector('.pw-name')?.textContent;
    const before = [name(), images()[0].src];
    const isNew = () => name() !== before[0] && images().length && images()[0].src !== before[1]
        && images().every(image => image.complete && image.naturalWidth);
    window.lap = new Promise(resolve => addEventListener('click', () => {
        const start = performance.now();
        const look = () => isNew()
            ? resolve(performance.now() - start) : requestAnimationFrame(look);
        look();
    }, {once: true, capture: true}));
}"""
STEPS = 30


def laps(browser):
    """Through the sample's longest clips, which are MP3s of 7 to 23 s."""
    speech = ROOT / "sample_data" / "speech"
    with serve(speech) as server:
        tab = Tab(browser, server.url, watch=False).settle().go("Clips")
        tab.page.wait_for_selector(".st-key-page_clips img")
        for _ in range(STEPS):
            tab.page.wait_for_timeout(700)  # a user looking at the clip
            tab.page.evaluate(STOPWATCH)
            tab.button("Next clip").click()
            yield tab.page.evaluate("window.lap")
        tab.close()


def run(scratch):
    with chromium() as browser:
        median = statistics.median(laps(browser))
    yield Result("The next clip", median, "≤", 200, f"the median of {STEPS} steps", " ms")
