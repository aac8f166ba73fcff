"""The pages of `floe profile` and `floe compare`, used with a mouse and a keyboard in headless Chromium."""

import html
import itertools
import math
import re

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

LONG = "Transformer/encoder/" + "MultiHeadDotProductAttention_0/" * 4 + "query/exponential"


def layered_model():
    """Products in two types, of which the narrow ones are alike; a scalar program; and lines of one and two digits."""
    lines, results = [], []

    def op(text, result, name, line):
        lines.append(f'  %r{len(results)} = stablehlo.{text} loc("jit(f)/{name}"("model.py":{line}:1))')
        results.append(result)

    product = "dot_general %{0}, %{1}, contracting_dims = [0] x [0] : (!{2}, !{2}) -> !{2}"
    op(product.format("f", "f", "f"), "!f", "Transformer/head/dot_general", 100)
    for layer in range(3):
        op(product.format(f"h{layer}", f"h{layer}", "h"), "!h", f"Transformer/layer_{layer}/dot_general", 9)
        for step, name in enumerate(["tanh", "sqrt", "abs", "negate"]):
            op(f"{name} %s{layer} : !s", "!s", f"Transformer/layer_{layer}/{name}", 10 + step)
    op("exponential %s0 : !s", "!s", LONG, 34)
    op("add %d, %d : !d", "!d", "Transformer/wide_add", 35)
    inputs = ", ".join(f"%{name}: !{name[0]}" for name in ["f", "d", "h0", "h1", "h2", "s0", "s1", "s2"])
    returned, types = ", ".join(f"%r{number}" for number in range(len(results))), ", ".join(results)
    aliases = "!f = tensor<640x640xf32> !h = tensor<640x640xbf16> !s = tensor<8x8xf32> !d = tensor<64x64xf64>"
    return "\n".join([aliases, f"func.func @main({inputs}) -> ({types}) {{", *lines, f"return {returned} : {types} }}"])


# The CSS colours that fill a good part of the timeline.
COLOURS = """{
  const [counts, image] = [new Map(), canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height)];
  new Uint32Array(image.data.buffer).forEach((pixel) => counts.set(pixel, (counts.get(pixel) ?? 0) + 1));
  const css = ([pixel]) => `rgb(${pixel & 255}, ${(pixel >> 8) & 255}, ${(pixel >> 16) & 255})`;
  return [...counts].filter(([, count]) => count > 200).map(css);
}"""


def profiled(tmp_path_factory, text):
    model = tmp_path_factory.mktemp("page") / "model.mlir"
    model.write_text(text)
    executable = compile_model(model)
    floe("profile", executable, "--html", executable.with_suffix(".html"))
    return executable


@pytest.fixture(scope="module")
def executable(tmp_path_factory):
    return profiled(tmp_path_factory, MODEL)


@pytest.fixture(scope="module")
def layered(tmp_path_factory):
    return profiled(tmp_path_factory, layered_model())


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("browser"))
    yield browser
    browser.close()


def visit(browser, page, width=1200, height=1000):
    """Whatever a test does, the page throws nothing, and fetches nothing but itself."""
    browser.resize(width, height)
    browser.open(page)
    yield browser
    errors = [logged for logged in browser.reported("Log.entryAdded") if logged["entry"]["level"] == "error"]
    assert browser.reported("Runtime.exceptionThrown") + errors == []
    assert len(browser.reported("Network.requestWillBeSent")) == 1


@pytest.fixture
def page(browser, executable):
    yield from visit(browser, executable.with_suffix(".html"))


@pytest.fixture
def layers(browser, layered):
    """In a small window."""
    yield from visit(browser, layered.with_suffix(".html"), 800, 600)


def texts(page, selector):
    return page.evaluate(f"[...document.querySelectorAll('{selector}')].map((node) => node.textContent)")


def names(page):
    return texts(page, "#ops td:first-child")


def tip(page):
    return page.evaluate("byId('tip').hidden ? null : byId('tip').textContent")


def point_at(page, label, ns):
    """Moves the pointer to a lane, at a time that JavaScript gives."""
    place = f"(lane, box) => [box.x + GUTTER + pixelAt({ns}), box.y + lane.top + 5]"
    x, y = page.evaluate(f"({place})(lanes.find((lane) => lane.label === '{label}'), canvas.getBoundingClientRect())")
    page.mouse("mouseMoved", x, y)
    return x, y


def sort_by(page, heading):
    page.click(*page.middle(f"#ops th:nth-child({texts(page, '#ops th').index(heading) + 1}) button"))


def search(page, words):
    page.evaluate("byId('filter').select()")
    page.call("Input.insertText", text=words)


def ops_drawn(page):
    swatches = page.evaluate("[...document.querySelectorAll('#ops .swatch')].map((node) => node.style.backgroundColor)")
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
    under_pointer = f"timeAt({x} - canvas.getBoundingClientRect().x - GUTTER)"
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
        sort_by(page, "Tensor")
        assert names(page)[0] == first
    search(page, "model.py:3")
    assert names(page) == ["product"]


def test_row_highlights_its_instructions(page):
    assert ops_drawn(page) == {"product", NAME}
    for row, name in enumerate(names(page), 1):
        page.click(*page.middle(f"#ops tbody tr:nth-child({row})"))
        assert ops_drawn(page) == {name} and texts(page, "tr.picked td:first-child") == [name]
    page.press("Escape")
    assert ops_drawn(page) == {"product", NAME}


def test_instruction_and_dot_pick_out_their_op(page):
    last_matmul = point_at(page, "Tensor", "(lane.starts.at(-1) + lane.ends.at(-1)) / 2")
    assert re.fullmatch(r"matmul, .*s from .*s\nTensor, core 0\nproduct  model.py:3", tip(page))
    for place in (lambda: last_matmul, lambda: page.middle("#roofline .op")):
        page.click(*place())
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


def test_tooltip_follows_a_zoom(page):
    place = point_at(page, "Critical path", "latency / 5")
    before = tip(page)
    for _ in range(4):
        page.press("+")
    after = tip(page)
    page.mouse("mouseMoved", place[0], 1)
    page.mouse("mouseMoved", *place)
    assert before != after == tip(page) and ", core 0\n" in after


def test_tooltip_gives_a_memorys_bytes_and_stays_in_the_window(page):
    _, y = point_at(page, "SBUF", "latency / 2")
    page.resize(1200, int(y) + 8)
    point_at(page, "SBUF", "latency * 0.99")
    assert re.fullmatch(r"SBUF, core 0, at [\d.]+ µs\n[\d.]+ k?B of a partition's [\d.]+ kB, \d+%", tip(page))
    box = page.box("#tip")
    assert 0 <= box["top"] < box["bottom"] <= y and box["right"] <= 1200


def test_keys_read_instructions_memories_and_dots(page):
    page.evaluate("canvas.focus()")
    page.press("ArrowDown")
    page.press("ArrowDown")
    first = tip(page)
    page.press("ArrowRight")
    assert first != tip(page) and "\nTensor, core 0\nproduct" in tip(page)
    page.press("Enter")
    assert texts(page, "tr.picked td:first-child") == ["product"]
    for _ in range(6):
        page.press("ArrowDown")
    assert tip(page).startswith("SBUF, core 0, at ")
    page.evaluate("document.querySelector('#roofline .op').focus()")
    assert tip(page).startswith("product  model.py:3\n") and "FLOP a byte" in tip(page)


def test_arrows_in_the_table_leave_the_timeline(page):
    page.press("+")
    view = page.evaluate("view")
    page.click(*page.middle("#ops tbody tr"))
    for key in ("ArrowLeft", "ArrowDown", "Enter"):
        page.press(key)
    assert page.evaluate("view") == view and texts(page, "tr.picked td:first-child") == [NAME]


def test_wheel_scrolls_a_scrolled_page_and_zooms_with_ctrl(layers):
    layers.evaluate("scrollTo(0, 100)")
    place, whole = point_at(layers, "DMA", "latency / 2"), layers.evaluate("view")
    layers.mouse("mouseWheel", *place, deltaX=0, deltaY=-40)
    assert any(layers.evaluate("scrollY") == 60 for _frame in range(600)) and layers.evaluate("view") == whole
    layers.mouse("mouseWheel", *place, deltaX=0, deltaY=-100, modifiers=2)
    assert layers.evaluate("view.length") < whole["length"] and layers.evaluate("scrollY") == 60


def test_wheel_scrolls_a_notebook(browser, executable, tmp_path):
    inside, notebook = html.escape(executable.with_suffix(".html").read_text()), tmp_path / "notebook.html"
    notebook.write_text(
        f'<body style="padding: 100px 0 2000px"><iframe width="900" height="700" srcdoc="{inside}"></iframe>'
    )
    browser.resize(1200, 1000)
    browser.open(notebook)
    browser.evaluate("scrollTo(0, 100)")
    assert browser.evaluate("frames[0].document.elementFromPoint(500, 200).id") == "timeline"
    browser.mouse("mouseWheel", 500, 210, deltaX=0, deltaY=-40)
    assert any(browser.evaluate("scrollY") == 60 for _frame in range(600))


def test_each_dot_lies_under_the_roof_of_its_own_types(layers):
    assert [name.partition(":")[0] for name in texts(layers, "#roofs li")] == ["16 bits", "fp32"]
    roofs = layers.evaluate("[...plot.querySelectorAll('.roof')].map((roof) => [...roof.points].at(-1).y)")
    dots = layers.evaluate("[...plot.querySelectorAll('.op')].map((dot) => [dot.ariaLabel, dot.cy.baseVal.value])")
    [wide] = [y for label, y in dots if "head" in label]
    assert roofs[1] <= wide < roofs[1] + (roofs[1] - roofs[0]) / 2
    assert all(y >= roofs[0] for _, y in dots) and min(y for _, y in dots) < roofs[1]


def test_dots_lie_apart_have_labels_and_give_up_all_their_ops(layers):
    dots = layers.evaluate(
        "[...plot.querySelectorAll('.op')].map((dot) => [dot.cx, dot.cy].map((at) => at.baseVal.value))"
    )
    assert all(math.dist(a, b) > 10 for a, b in itertools.combinations(dots, 2))
    assert len(texts(layers, "#roofline .label")) == len(dots) and "head/dot_general" in texts(
        layers, "#roofline .label"
    )
    # Each has HBM traffic, so none stands in the column for those without.
    assert texts(layers, "#roofline .column") == [] and all(x <= layers.evaluate("PLOT.right") for x, _ in dots)
    reached = set()
    for dot, _ in itertools.product(range(len(dots)), range(3)):
        layers.evaluate(f"plot.querySelectorAll('.op')[{dot}].focus()")
        layers.press("Enter")
        reached.add(layers.evaluate("picked?.name"))
    assert len(reached - {None}) == 4


def test_sorting_shows_the_top_and_takes_lines_as_numbers(layers):
    layers.click(*layers.middle("#group"))
    layers.middle("#ops tbody tr:last-child")
    assert layers.evaluate("table.parentElement.scrollTop") > 0
    layers.evaluate("table.tHead.querySelectorAll('button')[1].click()")
    lines = [int(place.partition(":")[2]) for place in texts(layers, "#ops td:nth-child(2)")]
    assert lines == sorted(lines) and {9, 10, 100} < set(lines)
    assert layers.evaluate("table.parentElement.scrollTop") == 0


def test_filter_takes_several_words_and_says_when_nothing_matches(layers):
    search(layers, "exp model.py:34")
    assert names(layers) == [LONG] and layers.box("#nothing")["height"] == 0
    search(layers, "exp model.py:35")
    assert names(layers) == [] and texts(layers, "#nothing") == ["No op matches “exp model.py:35”."]
    assert layers.box("#nothing")["height"] > 0


def test_a_button_clears_the_selection(page):
    assert page.box("#clear")["width"] == 0
    page.click(*page.middle("#ops tbody tr"))
    page.click(*page.middle("#clear"))
    assert texts(page, "tr.picked") == [] and ops_drawn(page) == {"product", NAME}


def test_a_long_name_keeps_its_end(layers):
    search(layers, "query")
    cell, end = layers.box("#ops td"), layers.box("#ops .name > :last-child")
    assert texts(layers, "#ops .name > :last-child") == ["exponential"] and cell["width"] < 400
    assert end["right"] <= cell["right"] and end["width"] > 60


def test_a_layer_folds_and_picks_out_its_ops(layers):
    before = names(layers)
    row = f"#ops tbody tr:nth-child({before.index('layer_1') + 1})"
    layers.click(*layers.middle(f"{row} .fold"))
    assert len(names(layers)) == len(before) - 5 and texts(layers, f"{row} .place") == ["5 ops"]
    layers.press("Enter")
    assert layers.evaluate("ops.filter((op) => isPicked[op.row]).map((op) => op.parts[1])") == 5 * ["layer_1/"]
    layers.press("ArrowRight")
    assert names(layers) == before


def test_a_narrow_window_shows_that_a_scalar_program_is_slow_and_why(layers):
    [warning] = texts(layers, "#warnings li")
    assert warning.startswith("Scalar programs are slow") and "wide_add" in warning
    assert texts(layers, "#ops .reason") == ["the engines have no type f64"]
    assert layers.box("#warnings")["bottom"] < 600 and layers.box("#ops .reason")["right"] <= 800
    assert layers.evaluate("document.documentElement.scrollWidth") == 800


def test_advice_is_the_profiles(layers, layered):
    [advice] = texts(layers, "#advice")
    assert profile(layered)["ops"][0]["advice"][0]["remedy"].replace("`", "") in advice


def test_comparison_shows_both_sides(browser, executable, layered, tmp_path):
    floe("compare", executable, layered, "--html", tmp_path / "both.html")
    for page in visit(browser, tmp_path / "both.html", 800):
        assert "times as long as A" in texts(page, "#verdict")[0] and texts(page, "img") == []
        assert {"Latency", "Read", "Tensor", "DMA"} < set(texts(page, "#groups td.text"))
        assert {NAME, "product", LONG} < set(texts(page, "#changes td:first-child"))
        assert page.evaluate("document.documentElement.scrollWidth") == 800
