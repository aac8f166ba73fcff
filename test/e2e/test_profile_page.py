"""The page of `floe profile --html`, in a headless browser."""

import html
import json
import re
import shutil
import subprocess

import pytest
from floe_command import compile_model, floe

BROWSER = next(filter(None, map(shutil.which, ["chromium-headless-shell", "chromium", "google-chrome"])), None)
NAME = "</script><img src=x onerror=errors.push(1)>"
MODEL = f"""
func.func @main(%x: tensor<512x512xbf16>) -> (tensor<512x512xbf16>, tensor<512x512xbf16>) {{
  %y = stablehlo.dot_general %x, %x, contracting_dims = [1] x [0]
      : (tensor<512x512xbf16>, tensor<512x512xbf16>) -> tensor<512x512xbf16> loc("product"("model.py":3:1))
  %z = stablehlo.tanh %x : tensor<512x512xbf16> loc("{NAME}"("model.py":4:1))
  return %y, %z : tensor<512x512xbf16>, tensor<512x512xbf16>
}}"""

WATCH = "<script>const errors = []; window.onerror = (message) => errors.push(message);</script>"
# Uses the page as a person would, and leaves what it saw in the document.
USE = """<script>
{
  const timeline = document.querySelector("canvas");
  const changes = (act) => { const before = timeline.toDataURL(); act(); return timeline.toDataURL() !== before; };
  const names = () => [...document.querySelectorAll("#ops tbody td:first-child")].map((cell) => cell.textContent);
  const whole = timeline.toDataURL();
  const seen = { errors, byCost: names(), images: document.images.length };
  seen.dots = document.querySelectorAll("#roofline circle").length;
  const wheel = new WheelEvent("wheel", { deltaY: -100, clientX: 400, cancelable: true });
  seen.zooms = changes(() => timeline.dispatchEvent(wheel));
  seen.moves = changes(() => timeline.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowRight" })));
  document.getElementById("reset").click();
  seen.resets = timeline.toDataURL() === whole;
  seen.picks = changes(() => document.querySelector("#ops tbody tr").click());
  document.querySelector("#ops th button").click();
  seen.byName = names();
  document.body.append(Object.assign(document.createElement("output"), { textContent: JSON.stringify(seen) }));
}
</script>"""


@pytest.mark.skipif(BROWSER is None, reason="needs Chromium: apt-get install chromium-headless-shell")
def test_the_page_zooms_sorts_and_keeps_names_as_text(tmp_path):
    model, page = tmp_path / "model.mlir", tmp_path / "profile.html"
    model.write_text(MODEL)
    floe("profile", compile_model(model), "--html", page)
    page.write_text(page.read_text().replace("<header>", WATCH + "<header>", 1) + USE)

    flags = ["--headless", "--no-sandbox", "--disable-background-networking", f"--user-data-dir={tmp_path / 'browser'}"]
    shown = subprocess.run(
        [BROWSER, *flags, "--dump-dom", page.as_uri()], capture_output=True, text=True, timeout=120, check=True
    )
    seen = json.loads(html.unescape(re.search("<output>(.*)</output>", shown.stdout)[1]))

    assert (seen["errors"], seen["images"]) == ([], 0)
    assert {"product", NAME} <= set(seen["byCost"])
    assert seen["byName"] == sorted(seen["byCost"])
    assert seen["dots"] >= 1
    assert [action for action in ("zooms", "moves", "resets", "picks") if not seen[action]] == []
