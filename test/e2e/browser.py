"""Drives headless Chromium through its DevTools protocol, on a pair of pipes."""

import base64
import json
import os
import select
import shutil
import subprocess
from pathlib import Path
from typing import Any

from floe_command import SECONDS

# Chromium reads its commands from descriptor 3, and answers on 4.
WITH_PIPES = 'exec "$@" 3<&0 4>&1 </dev/null >&2'


class Browser:
    """One tab. `events` is what the browser has reported by itself, such as exceptions and requests."""

    def __init__(self, directory: Path, width: int = 1200, height: int = 1000) -> None:
        program = shutil.which("chromium-headless-shell") or shutil.which("chromium")
        assert program, "this needs Chromium, which `make test-e2e` installs: apt-get install chromium-headless-shell"
        # Root, which containers often are, cannot have the sandbox.
        flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--hide-scrollbars"]
        flags += ["--remote-debugging-pipe", f"--user-data-dir={directory}", f"--window-size={width},{height}"]
        command = ["sh", "-c", WITH_PIPES, "sh", program, *flags]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self._unread, self._session = b"", {}
        self.events: list[dict[str, Any]] = []
        tab = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **tab)
        for domain in ("Page", "Runtime", "Network", "Log"):
            self.call(f"{domain}.enable")

    def close(self) -> None:
        self._process.terminate()
        self._process.communicate()

    def call(self, method: str, **parameters: Any) -> Any:
        assert self._process.stdin
        request = {"id": 1, "method": method, "params": parameters, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        while "id" not in (answer := self._receive()):
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def _receive(self) -> Any:
        assert self._process.stdout
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], SECONDS)[0], "the browser does not answer"
            more = os.read(self._process.stdout.fileno(), 1 << 20)
            assert more, "the browser has ended"
            self._unread += more
        text, _, self._unread = self._unread.partition(b"\0")
        message = json.loads(text)
        if "id" not in message:
            self.events.append(message)
        return message

    def reported(self, method: str) -> list[Any]:
        return [event["params"] for event in self.events if event["method"] == method]

    def open(self, page: Path) -> None:
        self.events.clear()
        self.call("Page.navigate", url=page.as_uri())
        while not self.reported("Page.loadEventFired"):
            self._receive()

    def evaluate(self, expression: str) -> Any:
        """The value of some JavaScript, once the page has drawn what earlier input changed."""
        later = f"new Promise(requestAnimationFrame).then(() => ({expression}))"
        answer = self.call("Runtime.evaluate", expression=later, awaitPromise=True, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def box(self, selector: str) -> Any:
        return self.evaluate(f"document.querySelector({json.dumps(selector)}).getBoundingClientRect().toJSON()")

    def resize(self, width: int, height: int) -> None:
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)

    def middle(self, selector: str) -> tuple[float, float]:
        """It is first scrolled into view, if need be."""
        self.evaluate(f"document.querySelector({json.dumps(selector)}).scrollIntoView({{block: 'nearest'}})")
        box = self.box(selector)
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def mouse(self, kind: str, x: float, y: float, **details: Any) -> None:
        self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, **details)

    def click(self, x: float, y: float, drag_by: float = 0) -> None:
        self.mouse("mousePressed", x, y, button="left", clickCount=1)
        if drag_by:
            self.mouse("mouseMoved", x + drag_by, y, button="left", buttons=1)
        self.mouse("mouseReleased", x + drag_by, y, button="left", clickCount=1)

    def press(self, key: str) -> None:
        self.call("Input.dispatchKeyEvent", type="keyDown", key=key)

    def screenshot(self) -> bytes:
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])
