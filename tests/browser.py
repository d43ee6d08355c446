"""Headless Chromium for tests of pages, driven through its DevTools pipe.

with open_page(path) as page:
    assert page.text("h1") == ["Title"]
    assert page.requests == [] and page.errors == []
"""

import base64
import json
import os
import select
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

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
PATIENCE = 90


class Page:
    """One tab. `requests` lists what it fetched besides itself and data addresses; `errors`, what it logged."""

    def __init__(self, process):
        self._process, self._buffer, self._events, self._count, self._session = process, b"", [], 0, {}
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Network", "Log", "Runtime"):
            self.call(f"{domain}.enable")

    def call(self, method, **params):
        self._count += 1
        message = {"id": self._count, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        self._process.stdin.flush()
        while (reply := self._receive()).get("id") != self._count:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def _receive(self):
        while b"\0" not in self._buffer:
            assert select.select([self._process.stdout], [], [], PATIENCE)[0], "Chromium does not answer"
            chunk = os.read(self._process.stdout.fileno(), 1 << 20)
            assert chunk, "Chromium has stopped"
            self._buffer += chunk
        message, _, self._buffer = self._buffer.partition(b"\0")
        self._events.append(json.loads(message))
        return self._events[-1]

    def _seen(self, method):
        return [event["params"] for event in self._events if event.get("method") == method]

    def open(self, path):
        self._events, self.url = [], Path(path).resolve().as_uri()
        self.call("Page.navigate", url=self.url)
        while not self._seen("Page.loadEventFired"):
            self._receive()

    def resize(self, width, height=900):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)

    def evaluate(self, expression):
        """The value of a JavaScript expression."""
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def text(self, selector):
        """The text that each matching element shows."""
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map(e => e.innerText)")

    def screenshot(self, path):
        Path(path).write_bytes(
            base64.b64decode(self.call("Page.captureScreenshot", captureBeyondViewport=True)["data"])
        )

    @property
    def requests(self):
        urls = [event["request"]["url"] for event in self._seen("Network.requestWillBeSent")]
        return [url for url in urls if url != self.url and not url.startswith("data:")]

    @property
    def errors(self):
        logged = [
            event["entry"]["text"] for event in self._seen("Log.entryAdded") if event["entry"]["level"] == "error"
        ]
        return logged + [event["exceptionDetails"]["text"] for event in self._seen("Runtime.exceptionThrown")]


@contextmanager
def open_page(path, width=1200):
    """A file in a new browser. The test is skipped where there is none; $CHROMIUM names one that is not on the PATH."""
    names = (os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None or os.name != "posix":
        pytest.skip("needs Chromium on a POSIX system")
    sandbox = ["--no-sandbox"] if os.geteuid() == 0 else []  # Chromium will not start as root with it
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        # Chromium talks on descriptors 3 and 4, which the shell joins to the pipes.
        shell = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"]
        command = [*shell, program, *FLAGS, *sandbox, f"--user-data-dir={profile}", "about:blank"]
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
        ) as process:
            try:
                page = Page(process)
                page.resize(width)
                page.open(path)
                yield page
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
