"""Headless Chromium, driven over its DevTools pipe. It resolves no name."""

import base64
import contextlib
import json
import shutil
import subprocess
from pathlib import Path

CHROMIUM = shutil.which("chromium")
_FLAGS = (
    "--headless",
    "--no-sandbox",  # which root needs; it opens only our own pages
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--window-size=1200,1400",
    "--remote-debugging-pipe",
)


class Browser:
    def __init__(self, process):
        self._process, self._session, self.events = process, {}, []
        target = self._call("Target.createTarget", url="about:blank")
        self._session = self._call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Network", "Log"):
            self._call(f"{domain}.enable")

    def open(self, path):
        """Return the URLs that it asked for, and what it logged."""
        self.events.clear()
        self._call("Page.navigate", url=Path(path).as_uri())
        while not (self._told("Page.loadEventFired") and self.value("location.protocol") == "file:"):
            self.events.append(self._receive())
        requests = [event["request"]["url"] for event in self._told("Network.requestWillBeSent")]
        return requests, [event["entry"]["text"] for event in self._told("Log.entryAdded")]

    def value(self, expression):
        return self._call("Runtime.evaluate", expression=expression, returnByValue=True)["result"]["value"]

    def screenshot(self, path):
        Path(path).write_bytes(base64.b64decode(self._call("Page.captureScreenshot")["data"]))

    def _told(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def _call(self, method, **parameters):
        request = {"id": 1, "method": method, "params": parameters, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        while "id" not in (message := self._receive()):
            self.events.append(message)
        assert "result" in message, message
        return message["result"]

    def _receive(self):
        data = bytearray()
        while not data.endswith(b"\0"):
            ready = self._process.stdout.peek()
            assert ready, "Chromium has ended"
            data += self._process.stdout.read(ready.find(b"\0") + 1 or len(ready))
        return json.loads(data[:-1])


@contextlib.contextmanager
def browser(home):
    # It reads descriptor 3 and writes 4, and ends when 3 closes.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh", CHROMIUM, *_FLAGS, f"--user-data-dir={home}"]
    env = {"HOME": str(home), "PATH": "/usr/bin:/bin"}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env) as process:
        yield Browser(process)
