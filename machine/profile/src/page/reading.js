// Moving about the timeline and reading it, with a pointer or with keys.

/** Where the pointer is in the window, while it is over the timeline. */
let pointer;
/** What the keys have come to: a lane, a time, and on a track a bar. */
let cursor;
let drag;
let lastScroll = -Infinity;

function describeBar(lane, bar) {
  const [op, start, kind] = [ops[lane.rows[bar]], lane.starts[bar], lane.kinds[bar]];
  const engines = Object.values(ENGINES);
  const track = Math.floor(kind / KINDS);
  const where = lane.title ?? onCore(engines[track % engines.length], Math.floor(track / engines.length));
  const when = `${time(lane.ends[bar] - start)} from ${time(start, 9)}`;
  return { op, text: `${data.kinds[kind % KINDS]}, ${when}\n${where}\n${describe(op)}` };
}

function describeLevel(memory, from, to) {
  const held = peak(memory, from, to);
  const share = `${Math.round((100 * held) / memory.capacity)}%`;
  return { text: `${memory.title}, at ${time(from, 4)}\n${bytes(held)} of a partition's ${bytes(memory.capacity)}, ${share}` };
}

/** What is at a point of the window: a description, and its op if it is an instruction. */
function pointedAt({ clientX, clientY }) {
  const box = canvas.getBoundingClientRect();
  const [x, y] = [clientX - box.left - GUTTER, clientY - box.top];
  const lane = lanes.find(({ top, height }) => top <= y && y < top + height);
  if (!lane || x < 0) return {};
  const [from, to] = [timeAt(x), timeAt(x + 1)];
  if (lane.levels) return describeLevel(lane, from, to);
  return busyUntil(lane, to) === busyUntil(lane, from) ? {} : describeBar(lane, typicalBar(lane, from, to));
}

function atCursor() {
  const { lane, ns, bar } = cursor;
  if (lane.levels) return describeLevel(lane, ns, ns + view.length / pixels());
  return bar < 0 ? { text: `${lane.title ?? lane.label}: no instructions` } : describeBar(lane, bar);
}

/** Whatever moves the view or the page brings another instruction under the pointer, so each ends here. */
function showReading() {
  const mark = byId("cursor");
  mark.hidden = !cursor;
  if (cursor) {
    const { lane, ns, bar } = cursor;
    const times = bar >= 0 ? [lane.starts[bar], lane.ends[bar]] : [ns, ns];
    const [left, right] = times.map((each) => GUTTER + clamp(pixelAt(each), 0, pixels()));
    const sizes = { left, top: lane.top, width: Math.max(right - left, 1), height: lane.height };
    Object.entries(sizes).forEach(([name, size]) => (mark.style[name] = `${size}px`));
    const box = mark.getBoundingClientRect();
    showTip(atCursor().text, box.left, box.top + box.height / 2 + 4);
  } else if (pointer) {
    showTip(pointedAt(pointer).text, pointer.clientX, pointer.clientY);
  }
}

function moveCursor(to) {
  cursor = to;
  if (!cursor) showTip(undefined);
  const isOutOfView = cursor && (cursor.ns < view.start || cursor.ns > view.start + view.length);
  if (isOutOfView) show(cursor.ns - view.length / 2, view.length);
  showReading();
}

/** The time stays as it is from lane to lane, though a track's nearest bar may lie elsewhere. */
function changeLane(step) {
  const lane = cursor ? lanes[clamp(lanes.indexOf(cursor.lane) + step, 0, lanes.length - 1)] : lanes[0];
  const ns = cursor?.ns ?? view.start;
  if (lane.levels || lane.starts.length === 0) return moveCursor({ lane, ns, bar: -1 });
  const before = barAt(lane, ns);
  const isNextNearer = before < 0 || lane.starts[before + 1] - ns < ns - lane.ends[before];
  moveCursor({ lane, ns, bar: before + isNextNearer });
}

function stepAlong(step) {
  const { lane, ns, bar } = cursor;
  if (bar < 0) return moveCursor({ lane, ns: clamp(ns + (step * view.length) / 50, 0, latency), bar });
  const next = clamp(bar + step, 0, lane.starts.length - 1);
  moveCursor({ lane, ns: lane.starts[next], bar: next });
}

function onTimelineKey(event) {
  const [along, across] = [{ ArrowLeft: -1, ArrowRight: 1 }[event.key], { ArrowUp: -1, ArrowDown: 1 }[event.key]];
  if (event.ctrlKey || event.altKey || event.metaKey) return;
  if (across) changeLane(across);
  else if (along && cursor && !event.shiftKey) stepAlong(along);
  else if (along) pan(0.2 * along);
  else if (event.key === "Enter" && cursor) pick(atCursor().op);
  else return;
  event.preventDefault();
}

/** The keys that mean the same anywhere on the page, but in the filter. */
function onPageKey(event) {
  if (event.target === byId("filter") || event.ctrlKey || event.metaKey) return;
  const factor = { "+": 0.5, "=": 0.5, "-": 2 }[event.key];
  if (factor) zoom(factor, cursor?.ns ?? view.start + view.length / 2);
  if (event.key === "Escape") {
    moveCursor(undefined);
    pick(undefined);
  }
}

/** A plain turn of the wheel zooms only where it could not mean to scroll back up. A frame cannot tell that. */
function wheelZooms(event) {
  const isAtRest = window.parent === window && window.scrollY === 0 && event.timeStamp - lastScroll > 400;
  return event.ctrlKey || event.metaKey || (isAtRest && (event.deltaY < 0 || view.length < latency));
}

function onWheel(event) {
  if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
    pan(event.deltaX / pixels());
  } else if (wheelZooms(event)) {
    // A wheel that counts lines or pages turns by whole notches.
    const notches = event.deltaMode ? Math.sign(event.deltaY) : clamp(event.deltaY / 100, -1, 1);
    [pointer, cursor] = [event, undefined];
    zoom(1.6 ** notches, timeAt(Math.max(event.offsetX - GUTTER, 0)));
  } else {
    // A turn that began as a scroll goes on as one, even once the top is reached.
    lastScroll = event.timeStamp;
    return;
  }
  event.preventDefault();
}

function onPointerMove(event) {
  [pointer, cursor] = [event, undefined];
  if (drag && event.buttons && (drag.moved ||= Math.abs(event.clientX - drag.x) > 3)) {
    show(drag.start - ((event.clientX - drag.x) / pixels()) * view.length, view.length);
  }
  showReading();
}

canvas.addEventListener("drawn", showReading);
canvas.addEventListener("wheel", onWheel, { passive: false });
canvas.addEventListener("pointerdown", (event) => (drag = { x: event.clientX, start: view.start, moved: false }));
canvas.addEventListener("pointermove", onPointerMove);
canvas.addEventListener("pointerleave", () => ((pointer = undefined), moveCursor(cursor)));
canvas.addEventListener("click", (event) => drag?.moved || pick(pointedAt(event).op));
canvas.addEventListener("keydown", onTimelineKey);
canvas.addEventListener("blur", () => moveCursor(undefined));
document.addEventListener("keydown", onPageKey);
document.addEventListener("scroll", (event) => ((lastScroll = event.timeStamp), showReading()));

