// The timeline. It is drawn a column of pixels at a time, so the work does not grow with the program.

const [GUTTER, AXIS, TRACK, MEMORY, GAP] = [128, 22, 20, 30, 3];
/** The least time that fills the width. */
const CLOSEST = 100;
/** On the critical path, a bar's kind also has this many times the number of its own track. */
const KINDS = 512;
const canvas = byId("timeline");
const view = { start: 0, length: latency };

function decode(base64) {
  const binary = atob(base64);
  const array = new Uint8Array(binary.length);
  for (let i = 0; i < binary.length; i++) array[i] = binary.charCodeAt(i);
  return array;
}

/** With running totals, the busy part of a pixel takes two look-ups, however many bars it holds. */
function unpackTrack({ bars, packed }) {
  const stream = decode(packed);
  let at = 0;
  function next() {
    let [number, scale] = [0, 1];
    for (; stream[at] >= 128; scale *= 128) number += (stream[at++] - 128) * scale;
    return number + stream[at++] * scale;
  }
  const [starts, ends, totals] = [bars, bars, bars + 1].map((length) => new Float64Array(length));
  const [rows, kinds] = [new Uint32Array(bars), new Uint16Array(bars)];
  for (let bar = 0; bar < bars; bar++) {
    starts[bar] = (bar > 0 ? ends[bar - 1] : 0) + next();
    ends[bar] = starts[bar] + next();
    rows[bar] = next();
    kinds[bar] = next();
    totals[bar + 1] = totals[bar] + ends[bar] - starts[bar];
  }
  return { starts, ends, totals, rows, kinds, height: TRACK };
}

const onCore = (name, core) => `${name}, core ${core}`;

function lanesOf({ tracks, memories }, core) {
  const label = (name) => (data.cores.length > 1 ? `${name} ${core}` : name);
  const engines = Object.entries(ENGINES).map(([key, name], index) => {
    const figure = percent(profile.engines_by_core[core][key].busy_us * 1e3);
    return { label: label(name), title: onCore(name, core), figure, above: index === 0 ? 8 : 0, ...unpackTrack(tracks[index]) };
  });
  const levels = memories.map(({ name, levels, ...sizes }) => {
    const held = new Uint16Array(decode(levels).buffer);
    return { label: label(name), title: onCore(name, core), levels: held, ...sizes, height: MEMORY };
  });
  return [...engines, ...levels];
}

const links = { label: "Collectives", figure: percent(profile.collectives.busy_us * 1e3), ...unpackTrack(data.collectives) };
const shared = [{ label: "Critical path", ...unpackTrack(data.path) }, ...(data.collectives.bars ? [links] : [])];
const lanes = [...shared, ...data.cores.flatMap(lanesOf)];
const height = lanes.reduce((top, lane) => (lane.top = top + (lane.above ?? 0)) + lane.height + GAP, AXIS);

const pixels = () => Math.max(canvas.clientWidth - GUTTER, 1);
const timeAt = (x) => view.start + (x / pixels()) * view.length;
const pixelAt = (ns) => ((ns - view.start) / view.length) * pixels();

/** The last bar that starts at `ns` or before, or -1. */
function barAt({ starts }, ns) {
  let [low, high] = [0, starts.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (starts[middle] <= ns) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

/** How long a track has been busy by `ns`. */
function busyUntil(track, ns) {
  const bar = barAt(track, ns);
  return bar < 0 ? 0 : track.totals[bar] + Math.min(ns, track.ends[bar]) - track.starts[bar];
}

/** The bar in the middle of the work between two times, so that a long one is likelier than a short one. */
function typicalBar(track, from, to) {
  const middle = (busyUntil(track, from) + busyUntil(track, to)) / 2;
  return Math.min(barAt({ starts: track.totals }, middle), track.starts.length - 1);
}

/** The same track with only the picked ops' bars. */
function pickedPart(track) {
  if (track.part?.op !== picked) {
    const bars = [];
    for (let bar = 0; bar < track.rows.length; bar++) if (isPicked[track.rows[bar]]) bars.push(bar);
    const [starts, ends] = [track.starts, track.ends].map((times) => Float64Array.from(bars, (bar) => times[bar]));
    const totals = new Float64Array(bars.length + 1);
    starts.forEach((start, bar) => (totals[bar + 1] = totals[bar] + ends[bar] - start));
    const rows = Uint32Array.from(bars, (bar) => track.rows[bar]);
    track.part = { op: picked, starts, ends, totals, rows, top: track.top };
  }
  return track.part;
}

/** A column of pixels is filled as high as its engine is busy then, and at least `least` high. */
function drawColumns(context, track, least, colourOf) {
  const width = pixels();
  const step = view.length / width;
  for (let x = 0; x < width; x++) {
    const from = view.start + x * step;
    const busy = (busyUntil(track, from + step) - busyUntil(track, from)) / step;
    if (busy < 1e-9) continue;
    const tall = Math.max(Math.round(busy * TRACK), least);
    context.fillStyle = colourOf(from, from + step);
    context.fillRect(x, track.top + TRACK - tall, 1, tall);
  }
}

/** Close up, bars get an edge and then a name. */
function drawDetails(context, track, theme) {
  const [first, last, scale] = [barAt(track, view.start), barAt(track, timeAt(pixels())), pixels() / view.length];
  if (last - first > pixels()) return;
  for (let bar = Math.max(first, 0); bar <= last; bar++) {
    const [left, right] = [track.starts[bar], track.ends[bar]].map((ns) => Math.max((ns - view.start) * scale, 0));
    const name = data.kinds[track.kinds[bar] % KINDS];
    context.fillStyle = theme.paper;
    if (right - left > 4 && left > 0) context.fillRect(Math.floor(left), track.top, 1, TRACK);
    if (right - left > 24 && right - left > context.measureText(name).width + 8) {
      context.fillStyle = !picked || isPicked[track.rows[bar]] ? "#0b1016" : theme.ink;
      context.fillText(name, left + 4, track.top + TRACK / 2 + 1);
    }
  }
}

function drawTrack(context, track, theme) {
  const colourIn = (part) => (from, to) => ops[part.rows[typicalBar(part, from, to)]].colour;
  drawColumns(context, track, 1, picked ? () => theme.rule : colourIn(track));
  if (picked) drawColumns(context, pickedPart(track), 3, colourIn(pickedPart(track)));
  drawDetails(context, track, theme);
}

/** The most bytes that a partition of a memory holds between two times. */
function peak({ levels, unit }, from, to) {
  const [first, last] = [from, to].map((ns) => Math.min(Math.floor((ns / latency) * levels.length), levels.length - 1));
  let most = 0;
  for (let bin = first; bin <= last; bin++) most = Math.max(most, levels[bin]);
  return most * unit;
}

function drawMemory(context, memory, theme) {
  const width = pixels();
  const step = view.length / width;
  context.fillStyle = theme.level;
  for (let x = 0; x < width; x++) {
    const tall = peak(memory, view.start + x * step, view.start + (x + 1) * step) * (MEMORY / memory.capacity);
    context.fillRect(x, memory.top + MEMORY - tall, 1, tall);
  }
}

function drawAxis(context, theme) {
  const least = (110 * view.length) / pixels();
  const step = [1, 2, 5, 10].map((m) => m * 10 ** Math.floor(Math.log10(least))).find((size) => size >= least);
  context.fillStyle = theme.faint;
  for (let tick = Math.ceil(view.start / step); tick * step <= view.start + view.length; tick++) {
    const [x, text] = [Math.round(((tick * step - view.start) / view.length) * pixels()), time(tick * step, 12)];
    context.fillRect(x, 4, 1, AXIS - 8);
    if (x + 4 + context.measureText(text).width <= pixels()) context.fillText(text, x + 4, AXIS / 2);
  }
}

function drawTimeline() {
  const [context, ratio] = [canvas.getContext("2d"), window.devicePixelRatio];
  const style = getComputedStyle(document.documentElement);
  const names = ["paper", "ink", "faint", "rule", "lane", "level"];
  const theme = Object.fromEntries(names.map((name) => [name, style.getPropertyValue(`--${name}`)]));
  canvas.style.height = `${height}px`;
  [canvas.width, canvas.height] = [canvas.clientWidth * ratio, height * ratio];
  context.setTransform(ratio, 0, 0, ratio, GUTTER * ratio, 0);
  Object.assign(context, { font: "12px system-ui, sans-serif", textBaseline: "middle" });
  drawAxis(context, theme);
  for (const lane of lanes) {
    const [middle, figure] = [lane.top + lane.height / 2 + 1, lane.figure ?? ""];
    context.fillStyle = theme.lane;
    context.fillRect(0, lane.top, pixels(), lane.height);
    context.fillStyle = theme.ink;
    context.fillText(lane.label, -GUTTER, middle);
    context.fillStyle = theme.faint;
    context.fillText(figure, -10 - context.measureText(figure).width, middle);
    (lane.levels ? drawMemory : drawTrack)(context, lane, theme);
  }
  canvas.dispatchEvent(new Event("drawn"));
}

function show(start, length) {
  view.length = Math.min(Math.max(length, CLOSEST), latency);
  view.start = Math.min(Math.max(start, 0), latency - view.length);
  drawTimeline();
}

function zoom(factor, around) {
  const length = Math.min(Math.max(view.length * factor, CLOSEST), latency);
  show(around - ((around - view.start) * length) / view.length, length);
}

function fitPicked() {
  const parts = lanes.filter((lane) => lane.rows).map(pickedPart);
  const start = Math.min(...parts.map(({ starts }) => starts[0] ?? Infinity));
  const length = Math.max(...parts.map(({ ends }) => ends.at(-1) ?? 0)) - start;
  show(start - 0.02 * length, 1.04 * length);
}

function pan(share) {
  show(view.start + share * view.length, view.length);
}

byId("reset").addEventListener("click", () => show(0, latency));
byId("fit").addEventListener("click", fitPicked);
byId("clear").addEventListener("click", () => pick(undefined));
document.addEventListener("pick", () => {
  byId("hint").hidden = Boolean(picked);
  for (const id of ["picked", "fit", "clear"]) byId(id).hidden = !picked;
  if (picked) {
    const share = `${percent(picked.critical_us * 1e3)} of the critical path`;
    const rest = `  ${picked.place}`.trimEnd() + `: ${counted(picked.instructions, "instruction")}, ${share}`;
    byId("picked").replaceChildren(nameNode(picked.name), html("span", {}, rest));
  }
  drawTimeline();
});
// A notebook may lay the page out only after it has loaded.
new ResizeObserver(() => requestAnimationFrame(drawTimeline)).observe(canvas);
window.matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawTimeline);
drawTimeline();

