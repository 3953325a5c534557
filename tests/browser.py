"""A real Chromium, driven over its debugging pipe."""

import base64
import json
import os
import select
import subprocess
from pathlib import Path

KEYS = {"Tab": 9, "Enter": 13, "ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}
QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"


class Browser:
    def __init__(self, profile):
        flags = f"--headless --remote-debugging-pipe {QUIET}" + " --no-sandbox" * (os.geteuid() == 0)
        # It reads commands from descriptor 3, and answers on 4.
        command = ["sh", "-c", f'exec chromium {flags} --user-data-dir="$0" 3<&0 4>&1 >/dev/null 2>&1', profile]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self._unread, self._session, self.errors, self._loads = b"", {}, [], 0
        target = self._send("Target.createTarget", url="about:blank")
        self._session = self._send("Target.attachToTarget", **target, flatten=True)
        self._send("Page.enable")
        self._send("Runtime.enable")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        with self._process:
            self._process.terminate()

    def open(self, path, fragment="", width=1100):
        self._send("Emulation.setDeviceMetricsOverride", width=width, height=800, deviceScaleFactor=1, mobile=False)
        address = path if str(path).startswith("http://") else Path(path).resolve().as_uri()
        self._send("Page.navigate", url=f"{address}?{width}{fragment}")
        self.loaded()

    def click(self, query, times=1):
        """With the mouse, on the first match, and until the page that it leads to has loaded."""
        x, y = self.run(f"""
            const one = $$({json.dumps(query)})[0], box = (one.scrollIntoView(), one.getBoundingClientRect());
            return [box.x + box.width / 2, box.y + box.height / 2];
        """)
        self._loads = 0
        for kind in ["mousePressed", "mouseReleased"] * times:
            self._send("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)
        if not self._loads:
            self.loaded()

    def back(self):
        self._send("Runtime.evaluate", expression="history.back()")
        while self._next().get("method") not in ("Page.frameNavigated", "Page.navigatedWithinDocument"):
            pass
        self.run("return document.readyState === 'complete' || new Promise(go => addEventListener('load', go))")

    def loaded(self):
        while self._next().get("method") != "Page.loadEventFired":
            pass

    def run(self, script):
        """What the body of a function returns, once the page has settled. `$$` gives the visible matches."""
        shown = "const $$ = query => [...document.querySelectorAll(query)].filter(one => one.checkVisibility());"
        expression = f"new Promise(go => setTimeout(go, 30)).then(() => {{ {shown} {script} }})"
        found = self._send("Runtime.evaluate", expression=expression, awaitPromise=True, returnByValue=True)
        assert "exceptionDetails" not in found, found
        return found["result"].get("value")

    def texts(self, query):
        return self.run(f"return $$({json.dumps(query)}).map(one => one.innerText.trim())")

    def ids(self, query):
        return self.run(f"return $$({json.dumps(query)}).map(one => one.id)")

    def focus(self, query):
        self.run(f"$$({json.dumps(query)})[0].focus()")

    def press(self, *keys):
        for key in keys:
            event = {"key": key, "windowsVirtualKeyCode": KEYS[key], "text": "\r" * (key == "Enter")}
            self._send("Input.dispatchKeyEvent", type="keyDown", **event)
            self._send("Input.dispatchKeyEvent", type="keyUp", **event)

    def type(self, text):
        self._send("Input.insertText", text=text)

    def cut_off(self, query):
        """The text of each match that is hidden, clipped, or off the side of the screen."""
        return self.run(f"""
            const isWhole = one => (box => box.width > 0 && one.scrollWidth <= box.width + 1 && box.right <= innerWidth
                && (one.scrollIntoView({{ block: "center" }}), scrollX === 0) && (({{ right, top, height }}) =>
                one.contains(document.elementFromPoint(right - 3, top + height / 2)))(one.getClientRects()[0])
            )(one.getBoundingClientRect());
            const all = [...document.querySelectorAll({json.dumps(query)})];
            return all.length ? all.filter(one => !isWhole(one)).map(one => one.textContent) : ["nothing matches"];
        """)

    def scrolls_sideways(self):
        return self.run("return document.documentElement.scrollWidth > innerWidth")

    def picture(self, path):
        Path(path).write_bytes(
            base64.b64decode(self._send("Page.captureScreenshot", captureBeyondViewport=True)["data"])
        )

    def _send(self, method, **params):
        message = {"id": 1, "method": method, "params": params} | self._session
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        while "id" not in (answer := self._next()):
            pass
        return answer["result"]

    def _next(self):
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], 60)[0], "Chromium is silent"
            more = self._process.stdout.read(65536)
            assert more, "Chromium has stopped"
            self._unread += more
        message, self._unread = self._unread.split(b"\0", 1)
        self.errors += [message] * (b"Runtime.exceptionThrown" in message)
        self._loads += b"Page.loadEventFired" in message
        return json.loads(message)
