"""The report in a real browser, driven through its debugging pipe."""

import json
import os
import shutil
import signal
import subprocess
import threading
from pathlib import Path

import polars as pl
import pytest

import errframe as ef

pytest.importorskip("vl_convert")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(
    CHROMIUM is None or os.name != "posix", reason="needs chromium on PATH, on Linux or macOS"
)

FLIGHTS = Path(__file__).parent.parent / "examples" / "data" / "flights.parquet"
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--remote-debugging-pipe",
]
CHARTS = """[...document.querySelectorAll('figure svg')].map(chart => ({
    width: chart.getBoundingClientRect().width,
    marks: [...chart.querySelectorAll('.role-mark path')].filter(m => m.getBoundingClientRect().width).length,
    text: chart.textContent,
}))"""


class Tab:
    def __init__(self, browser):
        self.browser, self.events, self.session = browser, [], {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Network", "Page", "Log"):
            self.call(f"{domain}.enable")

    def call(self, method, **params):
        message = {"id": 1, "method": method, "params": params, **self.session}
        self.browser.stdin.write(json.dumps(message).encode() + b"\0")
        self.browser.stdin.flush()
        while "id" not in (reply := self.receive()):
            pass
        return reply["result"]

    def receive(self):
        message = bytearray()
        while (byte := self.browser.stdout.read(1)) != b"\0":
            assert byte, "chromium stopped"
            message += byte
        self.events.append(json.loads(message))
        return self.events[-1]

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def open(self, path):
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while not self.seen("Page.loadEventFired"):
            self.receive()

    def evaluate(self, code):
        return self.call("Runtime.evaluate", expression=code, returnByValue=True)["result"]["value"]


@pytest.fixture
def tab(tmp_path):
    # Chromium's sandbox does not start as root, which is how containers run.
    sandbox = ["--no-sandbox"] if os.geteuid() == 0 else []
    flags = [*FLAGS, f"--user-data-dir={tmp_path / 'profile'}", *sandbox]
    # It listens on descriptor 3 and answers on 4.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", CHROMIUM, *flags]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
    ) as browser:
        watchdog = threading.Timer(120, browser.kill)
        watchdog.start()
        try:
            yield Tab(browser)
        finally:
            watchdog.cancel()
            os.killpg(browser.pid, signal.SIGKILL)


def test_the_report_loads_nothing_else_and_draws_its_charts(tab, tmp_path):
    page = tmp_path / "report.html"
    flights = pl.read_parquet(FLIGHTS).head(2000)
    e = ef.err(flights)("air_time", ["ridge", "gbm"], unit="min")
    e.report(features=["distance", "carrier"]).save(page)
    tab.open(page)

    for width in (1200, 360):
        tab.call(
            "Emulation.setDeviceMetricsOverride", width=width, height=800, deviceScaleFactor=1, mobile=True
        )
        charts = tab.evaluate(CHARTS)
        assert len(charts) == 3
        for chart in charts:
            assert 300 < chart["width"] < width
            assert "(min)" in chart["text"]
        calibration, *of_misses = charts
        assert calibration["marks"] >= 10
        for chart in of_misses:
            assert chart["marks"] > 20
            assert "Actual − predicted" in chart["text"]
        assert tab.evaluate("document.documentElement.scrollWidth") == width

    assert [sent["request"]["url"] for sent in tab.seen("Network.requestWillBeSent")] == [page.as_uri()]
    assert tab.seen("Log.entryAdded") == []  # a request that the page's policy blocked would be here
