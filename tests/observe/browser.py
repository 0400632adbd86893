"""Just enough of the WebDriver protocol to use a page in headless Chromium."""

import json
import os
import re
import shutil
import subprocess
from contextlib import contextmanager
from http.client import HTTPConnection

ELEMENT = "element-6066-11e4-a52e-4f735466cecf"  # the protocol's key for a reference
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--window-size=1300,1000",
]


def find_programs():
    """The browser and its driver, or None."""
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    driver = shutil.which("chromedriver")
    return (browser, driver) if browser and driver else None


class Browser:
    def __init__(self, port, program):
        self._port, self._prefix = port, "/session"
        is_root = hasattr(os, "geteuid") and os.geteuid() == 0  # root cannot have the sandbox
        options = {"binary": program, "args": FLAGS + ["--no-sandbox"] * is_root}
        wanted = {"goog:chromeOptions": options, "goog:loggingPrefs": {"browser": "ALL"}}
        self._prefix += "/" + self.call("", {"capabilities": {"alwaysMatch": wanted}})["sessionId"]

    def call(self, path, body=None, method="POST"):
        connection = HTTPConnection("127.0.0.1", self._port, timeout=120)
        try:
            connection.request(method, self._prefix + path, None if body is None else json.dumps(body))
            response = connection.getresponse()
            value = json.load(response)["value"]
        finally:
            connection.close()
        assert response.status == 200, value["message"]
        return value

    def open(self, path):
        self.call("/url", {"url": path.as_uri()})

    def evaluate(self, expression, *arguments):
        return self.call("/execute/sync", {"script": f"return {expression}", "args": arguments})

    def texts(self, selector):
        return self.evaluate("[...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector)

    def text(self, selector):
        return self.call(f"/element/{self._find(selector)}/text", method="GET")

    def pixels(self, selector):
        return self.evaluate("document.querySelector(arguments[0]).toDataURL()", selector)

    def click(self, selector):
        self.call(f"/element/{self._find(selector)}/click", {})

    def press(self, selector, keys):
        self.call(f"/element/{self._find(selector)}/value", {"text": keys})

    def select(self, selector, text):
        options = self.call("/elements", {"using": "css selector", "value": f"{selector} option"})
        option = options[self.texts(f"{selector} option").index(text)]
        self.call(f"/element/{option[ELEMENT]}/click", {})

    def point(self, selector, across, down, clicks=False):
        """Move the mouse to fractions of an element's width and height."""
        element = {ELEMENT: self._find(selector)}
        self.evaluate("arguments[0].scrollIntoView({block: 'center'})", element)
        box = self.evaluate("arguments[0].getBoundingClientRect()", element)
        x, y = round(box["x"] + across * box["width"]), round(box["y"] + down * box["height"])
        presses = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")] * clicks
        mouse = {
            "type": "pointer",
            "id": "mouse",
            "actions": [{"type": "pointerMove", "x": x, "y": y}, *presses],
        }
        self.call("/actions", {"actions": [mouse]})

    def complaints(self):
        """The console since the last call: exceptions, and requests that the page's policy blocked."""
        return [entry["message"] for entry in self.call("/se/log", {"type": "browser"})]

    def _find(self, selector):
        return self.call("/element", {"using": "css selector", "value": selector})[ELEMENT]


@contextmanager
def started_browser(program, driver):
    with subprocess.Popen([driver, "--port=0"], stdout=subprocess.PIPE, text=True) as process:
        try:
            ports = (re.search(r"started successfully on port (\d+)", line) for line in process.stdout)
            browser = Browser(int(next(filter(None, ports))[1]), program)
            try:
                yield browser
            finally:
                browser.call("", method="DELETE")
        finally:
            process.terminate()
