"""The page of `floe profile --html`, used with a mouse and a keyboard in headless Chromium."""

import html

import pytest
from browser import Browser
from floe_command import compile_model, floe, profile

NAME = "</script><img src=x onerror=alert(1)><!--"
MODEL = f"""
!x = tensor<512x512xbf16>
func.func @main(%x: !x, %w: !x) -> (!x, !x) {{
  %y = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : (!x, !x) -> !x loc("product"("model.py":3:1))
  %z = stablehlo.tanh %x : !x loc("{NAME}"("{NAME}.py":4:1))
  return %y, %z : !x, !x
}}"""

# The CSS colours that fill a good part of the timeline.
COLOURS = """{
  const [counts, image] = [new Map(), canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height)];
  new Uint32Array(image.data.buffer).forEach((pixel) => counts.set(pixel, (counts.get(pixel) ?? 0) + 1));
  const css = ([pixel]) => `rgb(${pixel & 255}, ${(pixel >> 8) & 255}, ${(pixel >> 16) & 255})`;
  return [...counts].filter(([, count]) => count > 200).map(css);
}"""


@pytest.fixture(scope="module")
def executable(tmp_path_factory):
    model = tmp_path_factory.mktemp("page") / "model.mlir"
    model.write_text(MODEL)
    executable = compile_model(model)
    floe("profile", executable, "--html", executable.with_suffix(".html"))
    return executable


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("browser"))
    yield browser
    browser.close()


@pytest.fixture
def page(browser, executable):
    """Whatever a test does, the page throws nothing, and fetches nothing but itself."""
    browser.open(executable.with_suffix(".html"))
    yield browser
    errors = [logged for logged in browser.reported("Log.entryAdded") if logged["entry"]["level"] == "error"]
    assert browser.reported("Runtime.exceptionThrown") + errors == []
    assert len(browser.reported("Network.requestWillBeSent")) == 1


def texts(page, selector):
    return page.evaluate(f"[...document.querySelectorAll('{selector}')].map((node) => node.textContent)")


def names(page):
    return texts(page, "#ops td:first-child")


def ops_drawn(page):
    swatches = page.evaluate("[...document.querySelectorAll('.swatch')].map((node) => node.style.backgroundColor)")
    drawn = page.evaluate(f"(() => {COLOURS})()")
    return {name for name, swatch in zip(names(page), swatches, strict=True) if swatch in drawn}


def test_timeline_holds_every_instruction(page, executable):
    for engine, expected in profile(executable)["engines"].items():
        lane = f"lanes.find((lane) => lane.label.toLowerCase() === '{engine}')"
        count, busy_ns = page.evaluate(f"[{lane}.starts.length, {lane}.totals.at(-1)]")
        assert count == expected["instructions"]
        # Bars are whole nanoseconds. DMA's are the time in which any of its engines is busy, and not their mean.
        assert engine == "dma" or busy_ns == pytest.approx(1e3 * expected["busy_us"], abs=count)
    assert all(page.evaluate("lanes.filter((lane) => lane.levels).map((lane) => lane.levels.some(Boolean))"))


def test_timeline_zooms_and_moves(page):
    (x, y), whole, picture = page.middle("canvas"), page.evaluate("view"), page.evaluate("canvas.toDataURL()")
    under_pointer = f"timeAt({x} - canvas.offsetLeft - GUTTER)"
    before = page.evaluate(under_pointer)
    for _ in range(3):
        page.mouse("mouseWheel", x, y, deltaX=0, deltaY=-100)
    close = page.evaluate("view")
    assert close["length"] < 0.7 * whole["length"] and page.evaluate("canvas.toDataURL()") != picture
    assert page.evaluate(under_pointer) == pytest.approx(before, rel=0.01)

    page.click(x, y, drag_by=-100)
    dragged = page.evaluate("view")
    assert dragged["start"] > close["start"] and texts(page, "tr.picked") == []
    page.press("ArrowLeft")
    assert page.evaluate("view.start") < dragged["start"]
    page.press("+")
    assert page.evaluate("view.length") == dragged["length"] / 2
    page.click(*page.middle("#reset"))
    assert page.evaluate("canvas.toDataURL()") == picture


def test_table_sorts_and_filters(page):
    assert names(page) == ["product", NAME]
    for expected in ([NAME, "product"], ["product", NAME]):
        page.click(*page.middle("#ops th button"))
        assert names(page) == expected
    for first in ("product", NAME):
        page.click(*page.middle(f"#ops th:nth-child({texts(page, '#ops th').index('Tensor') + 1}) button"))
        assert names(page)[0] == first
    page.click(*page.middle("#filter"))
    page.call("Input.insertText", text="model.py:3")
    assert names(page) == ["product"]


def test_row_highlights_its_instructions(page):
    assert ops_drawn(page) == {"product", NAME}
    for row, name in enumerate(names(page), 1):
        page.click(*page.middle(f"#ops tbody tr:nth-child({row})"))
        assert ops_drawn(page) == {name} and texts(page, "tr.picked td:first-child") == [name]
    page.press("Escape")
    assert ops_drawn(page) == {"product", NAME}


def test_instruction_and_dot_pick_out_their_op(page):
    lane = "lanes.find((lane) => lane.label === 'Tensor')"
    x = f"canvas.offsetLeft + GUTTER + (pixels() * ({lane}.starts.at(-1) + {lane}.ends.at(-1))) / 2 / latency"
    last_matmul = page.evaluate(f"[{x}, canvas.offsetTop + {lane}.top + 5]")
    page.mouse("mouseMoved", *last_matmul)
    [tip] = texts(page, "#tip")
    assert tip.startswith("matmul, ") and tip.endswith("product  model.py:3")
    for place in (last_matmul, page.middle("#roofline .op")):
        page.click(*place)
        assert texts(page, "tr.picked td:first-child") == ["product"]
        page.press("Escape")


def test_names_stay_text(page):
    page.click(*page.middle("#ops tbody tr:nth-child(2)"))
    assert texts(page, "#picked")[0].startswith(NAME) and texts(page, "img") == []


def test_page_draws_in_a_frame_that_a_notebook_shows_later(browser, executable, tmp_path):
    inside, notebook = html.escape(executable.with_suffix(".html").read_text()), tmp_path / "notebook.html"
    notebook.write_text(f'<iframe hidden width="900" height="700" srcdoc="{inside}"></iframe>')
    browser.open(notebook)
    browser.evaluate("document.querySelector('iframe').hidden = false")
    assert any(browser.evaluate("frames[0].timeline.width > 800") for _frame in range(600))
    assert browser.reported("Runtime.exceptionThrown") == []


def test_a_scalar_program_has_its_reason_beside_it(browser, tmp_path):
    model = tmp_path / "wide.mlir"
    model.write_text("""
func.func @main(%x: tensor<8xf64>) -> tensor<8xf64> {
  %y = stablehlo.add %x, %x : tensor<8xf64>
  return %y : tensor<8xf64>
}""")
    floe("profile", compile_model(model), "--html", tmp_path / "wide.html")
    browser.open(tmp_path / "wide.html")
    assert "the engines have no type f64" in texts(browser, "#ops td.reason")
