"use strict";
// Times are in nanoseconds, unless a name ends in `_us`. Text from the model only ever goes into text nodes.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const profile = data.profile;
const latency = Math.max(profile.latency_us * 1e3, 1);
const ENGINES = { tensor: "Tensor", vector: "Vector", scalar: "Scalar", gpsimd: "GpSimd", sync: "Sync", dma: "DMA" };

/** The row of `profile.ops` that is picked out, if any. */
let picked = null;

function fill(node, attributes, children) {
  Object.entries(attributes).forEach(([name, value]) => node.setAttribute(name, value));
  node.append(...children);
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS(byId("roofline").namespaceURI, tag), attributes, children);

function scaled(value, units, digits = 3) {
  const unit = Math.min(Math.max(Math.floor(Math.log10(value) / 3), 0), units.length - 1);
  return `${Number((value / 1e3 ** unit).toPrecision(digits))} ${units[unit]}`;
}
const time = (ns, digits) => scaled(ns, ["ns", "µs", "ms", "s"], digits);
const bytes = (count) => scaled(count, ["B", "kB", "MB", "GB", "TB"]);
const flops = (count) => scaled(count, ["FLOP", "kFLOP", "MFLOP", "GFLOP", "TFLOP"]);
const percent = (ns) => `${Math.round((100 * ns) / latency)}%`;
const nameOf = (op) => op.op || "(unnamed)";
const placeOf = (op) => (op.file ? `${op.file.split("/").pop()}:${op.line}` : "");
// Steps of the golden angle keep the costliest ops far apart in hue.
const colours = profile.ops.map((_, row) => `hsl(${(205 + 137.5 * row) % 360} 60% 55%)`);

function pick(row) {
  picked = row === picked ? null : row;
  drawTimeline();
  markPickedRow();
}

// The summary

function showSummary() {
  const cores = `${profile.cores} ${profile.cores === 1 ? "core" : "cores"} of ${profile.target}`;
  const loops = profile.data_dependent ? " A loop that depends on data is counted once." : "";
  const launch = `Launch and teardown add ${time(profile.launch_us * 1e3)}.`;
  byId("machine").textContent = `Simulated on ${cores}, not measured on a device. ${launch}${loops}`;
  const roofline = 1e3 * Math.max(profile.roofline.matmul_us, profile.roofline.hbm_us);
  const figures = {
    Latency: time(profile.latency_us * 1e3),
    "Over the roofline": roofline > 0 ? `${(latency / roofline).toFixed(2)} ×` : "–",
    "Bound by": data.bound[0],
    "HBM traffic": bytes(profile.hbm_read_bytes + profile.hbm_write_bytes),
    Spills: bytes(profile.spill_bytes),
    Instructions: profile.executed_instructions.toLocaleString("en"),
  };
  for (const [name, figure] of Object.entries(figures)) {
    byId("figures").append(html("div", {}, html("dt", {}, name), html("dd", {}, figure)));
  }
  for (const [key, name] of Object.entries({ ...ENGINES, dma_latency: "DMA latency", handover: "Handovers" })) {
    const ns = profile.critical_path_us[key] * 1e3;
    const bar = html("div", { class: "share", style: `width: ${(100 * ns) / latency}%` });
    const cells = [time(ns), percent(ns), bar].map((content) => html("td", {}, content));
    byId("path").append(html("tr", {}, html("td", { class: "text" }, name), ...cells));
  }
}

// The timeline

const [GUTTER, AXIS, TRACK, MEMORY, GAP] = [84, 22, 22, 40, 4];
const canvas = byId("timeline");
const view = { start: 0, length: latency };

function unpack(text, Type) {
  const binary = atob(text);
  const array = new Uint8Array(binary.length);
  for (let i = 0; i < binary.length; i++) array[i] = binary.charCodeAt(i);
  return new Type(array.buffer);
}

function unpackTrack(track) {
  const durations = unpack(track.durations, Float32Array);
  // With running totals, the busy part of a pixel takes two look-ups, however many bars it holds.
  const totals = new Float64Array(durations.length + 1);
  durations.forEach((duration, i) => (totals[i + 1] = totals[i] + duration));
  const [starts, ops] = [unpack(track.starts, Float64Array), unpack(track.ops, Uint32Array)];
  return { starts, durations, totals, ops, opcodes: unpack(track.opcodes, Uint8Array), height: TRACK };
}

const lanes = data.cores.flatMap((core, number) => {
  const label = (name) => (data.cores.length > 1 ? `${name} ${number}` : name);
  const memory = ({ live, capacity }) => ({ live: unpack(live, Float32Array), capacity, height: MEMORY });
  return [
    ...core.tracks.map((track) => ({ label: label(track.name), ...unpackTrack(track) })),
    ...core.memories.map((each) => ({ label: label(each.name), ...memory(each) })),
  ];
});
const height = lanes.reduce((top, lane) => (lane.top = top) + lane.height + GAP, AXIS);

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

const busyUntil = (track, bar, ns) =>
  bar < 0 ? 0 : track.totals[bar] + Math.min(ns - track.starts[bar], track.durations[bar]);

/** A column of pixels is filled as high as its engine is busy then. */
function drawTrack(context, track, theme) {
  let previous = barAt(track, view.start);
  for (let x = 0; x < pixels(); x++) {
    const [from, to] = [timeAt(x), timeAt(x + 1)];
    const bar = barAt(track, to);
    const busy = (busyUntil(track, bar, to) - busyUntil(track, previous, from)) / (to - from);
    if (busy > 1e-3) {
      const isPicked = picked !== null && track.ops.subarray(Math.max(previous, 0), bar + 1).includes(picked);
      const tall = Math.max(Math.min(busy, 1) * TRACK, isPicked ? 3 : 1);
      context.globalAlpha = picked === null || isPicked ? 1 : 0.15;
      context.fillStyle = colours[isPicked ? picked : track.ops[bar]];
      context.fillRect(x, track.top + TRACK - tall, 1, tall);
    }
    const width = bar > previous ? (track.durations[bar] / view.length) * pixels() : 0;
    if (width > 4) {
      context.globalAlpha = 1;
      context.fillStyle = theme.paper;
      context.fillRect(x, track.top, 1, TRACK);
    }
    previous = bar;
  }
  context.globalAlpha = 1;
}

const binAt = ({ live }, ns) => Math.min(Math.floor((ns / latency) * live.length), live.length - 1);

function drawMemory(context, memory, theme) {
  context.fillStyle = theme.accent;
  for (let x = 0; x < pixels(); x++) {
    const live = Math.max(...memory.live.subarray(binAt(memory, timeAt(x)), binAt(memory, timeAt(x + 1)) + 1));
    const tall = Math.min(live / memory.capacity, 1) * MEMORY;
    context.fillRect(x, memory.top + MEMORY - tall, 1, tall);
  }
}

function drawAxis(context, theme) {
  const least = (110 * view.length) / pixels();
  const step = [1, 2, 5, 10].map((m) => m * 10 ** Math.floor(Math.log10(least))).find((size) => size >= least);
  context.fillStyle = theme.faint;
  for (let tick = Math.ceil(view.start / step); tick * step <= view.start + view.length; tick++) {
    const x = Math.round(pixelAt(tick * step));
    context.fillRect(x, 4, 1, AXIS - 8);
    context.fillText(time(tick * step, 10), x + 4, AXIS / 2);
  }
}

function drawTimeline() {
  const [context, ratio] = [canvas.getContext("2d"), window.devicePixelRatio];
  const style = getComputedStyle(document.documentElement);
  const names = ["paper", "ink", "faint", "rule", "accent"];
  const theme = Object.fromEntries(names.map((name) => [name, style.getPropertyValue(`--${name}`)]));
  canvas.style.height = `${height}px`;
  [canvas.width, canvas.height] = [canvas.clientWidth * ratio, height * ratio];
  context.setTransform(ratio, 0, 0, ratio, GUTTER * ratio, 0);
  Object.assign(context, { font: "12px system-ui, sans-serif", textBaseline: "middle" });
  drawAxis(context, theme);
  for (const lane of lanes) {
    context.fillStyle = theme.rule;
    context.fillRect(0, lane.top, pixels(), lane.height);
    context.fillStyle = theme.ink;
    context.fillText(lane.label, -GUTTER, lane.top + lane.height / 2);
    (lane.live ? drawMemory : drawTrack)(context, lane, theme);
  }
}

function show(start, length) {
  view.length = length;
  view.start = Math.min(Math.max(start, 0), latency - length);
  drawTimeline();
}

function zoom(factor, around) {
  const length = Math.min(Math.max(view.length * factor, 100), latency);
  show(around - ((around - view.start) * length) / view.length, length);
}

/** What is under the pointer: a description, and the row of its op if it is an instruction. */
function pointedAt({ offsetX, offsetY }) {
  const lane = lanes.find(({ top, height }) => top <= offsetY && offsetY < top + height);
  if (!lane || offsetX < GUTTER) return {};
  const ns = timeAt(offsetX - GUTTER);
  if (lane.live) return { text: `${bytes(lane.live[binAt(lane, ns)])} of ${bytes(lane.capacity)} live on a partition` };
  const bar = barAt(lane, timeAt(offsetX - GUTTER + 1));
  if (bar < 0 || lane.starts[bar] + lane.durations[bar] < ns) return {};
  const [row, mnemonic] = [lane.ops[bar], data.mnemonics[lane.opcodes[bar]]];
  const when = `${time(lane.durations[bar])} from ${time(lane.starts[bar], 7)}`;
  return { row, text: `${mnemonic}, ${when}\n${nameOf(profile.ops[row])}  ${placeOf(profile.ops[row])}` };
}

function listen() {
  const tip = byId("tip");
  let drag = null;
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    const notches = Math.min(Math.max(event.deltaY / 100, -1), 1);
    zoom(1.6 ** notches, timeAt(event.offsetX - GUTTER));
  });
  canvas.addEventListener("pointerdown", (event) => (drag = { x: event.clientX, start: view.start, moved: false }));
  canvas.addEventListener("pointermove", (event) => {
    if (drag && event.buttons && (drag.moved ||= Math.abs(event.clientX - drag.x) > 3)) {
      show(drag.start - ((event.clientX - drag.x) / pixels()) * view.length, view.length);
    }
    const { text } = pointedAt(event);
    Object.assign(tip, { hidden: !text, textContent: text ?? "" });
    const left = Math.min(event.clientX + 12, window.innerWidth - tip.offsetWidth - 20);
    Object.assign(tip.style, { left: `${left}px`, top: `${event.clientY + 16}px` });
  });
  canvas.addEventListener("pointerleave", () => (tip.hidden = true));
  canvas.addEventListener("click", (event) => drag?.moved || pick(pointedAt(event).row ?? null));
  canvas.addEventListener("keydown", ({ key }) => {
    const [factor, shift] = [{ "+": 0.5, "=": 0.5, "-": 2 }[key], { ArrowLeft: -0.2, ArrowRight: 0.2 }[key]];
    if (factor) zoom(factor, view.start + view.length / 2);
    if (shift) show(view.start + shift * view.length, view.length);
  });
  byId("reset").addEventListener("click", () => show(0, latency));
  byId("more").addEventListener("click", () => ((shownRows *= 4), showOps()));
  window.addEventListener("resize", drawTimeline);
  window.matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawTimeline);
}

// The roofline

function drawRoofline() {
  const [plot, peak, bandwidth] = [byId("roofline"), data.peak_flops_per_ns, data.peak_bytes_per_ns];
  const position = (value, low, high) => (Math.min(Math.max(Math.log10(value), low), high) - low) / (high - low);
  const x = (intensity) => 90 + 410 * position(intensity, -1, 5);
  const y = (rate) => 230 - 220 * position(rate, 1, 5.5);
  for (let power = -1; power <= 5; power++) {
    const [left, top] = [x(10 ** power), y(10 ** power)];
    plot.append(svg("line", { x1: left, x2: left, y1: 10, y2: 230 }));
    plot.append(svg("text", { x: left, y: 245, "text-anchor": "middle" }, (10 ** power).toLocaleString("en")));
    if (power < 1) continue;
    plot.append(svg("line", { x1: 90, x2: 500, y1: top, y2: top }));
    plot.append(svg("text", { x: 84, y: top + 4, "text-anchor": "end" }, `${flops(10 ** (power + 9))}/s`));
  }
  plot.append(svg("text", { x: 295, y: 264, "text-anchor": "middle" }, "FLOP for each byte of HBM traffic"));
  const roof = [0.1, peak / bandwidth, 1e5].map((at) => `${x(at)},${y(Math.min(peak, at * bandwidth))}`);
  plot.append(svg("polyline", { points: roof.join(" ") }));

  const dot = (work, traffic, ns, name, attributes) => {
    const title = svg("title", {}, `${name}: ${flops((work / ns) * 1e9)}/s`);
    return plot.appendChild(svg("circle", { cx: x(work / traffic), cy: y(work / ns), ...attributes }, title));
  };
  profile.ops.slice(0, 1000).forEach((op, row) => {
    if (op.matmul_flops === 0 || op.hbm_bytes === 0) return;
    const ns = 1e3 * Math.max(op.critical_us, Math.max(...Object.values(op.busy_us)) / profile.cores);
    const attributes = { class: "op", r: 4, fill: colours[row] };
    dot(op.matmul_flops, op.hbm_bytes, ns, nameOf(op), attributes).addEventListener("click", () => pick(row));
  });
  const traffic = profile.hbm_read_bytes + profile.hbm_write_bytes;
  if (profile.matmul_flops > 0) dot(profile.matmul_flops, traffic, latency, "The program", { class: "program", r: 7 });
}

// The table of ops

const microseconds = (us) => time(us * 1e3);
/** Each column's heading, its value for an op, and how a number is shown. */
const COLUMNS = [
  ["Op", nameOf],
  ["Source", placeOf],
  ["Critical path", (op) => op.critical_us, microseconds],
  ...Object.entries(ENGINES).map(([key, name]) => [name, (op) => op.busy_us[key], microseconds]),
  ["HBM", (op) => op.hbm_bytes, bytes],
  ["DMA run", (op) => op.dma_bytes / Math.max(op.dma_descriptors, 1), bytes],
  ["Spills", (op) => op.spill_bytes, bytes],
  ["Transposes", (op) => op.transposes, String],
  ["Table loads", (op) => op.table_loads, String],
  ["Scalar programs", (op) => op.scalar_programs, String],
];
const sorting = { column: 2, descending: true };
let shownRows = 200;

function heading([name, , format], column) {
  const button = html("button", { type: "button" }, name);
  button.addEventListener("click", () => {
    Object.assign(sorting, { column, descending: sorting.column === column ? !sorting.descending : Boolean(format) });
    showOps();
  });
  const order = sorting.column !== column ? "none" : sorting.descending ? "descending" : "ascending";
  return html("th", { class: format ? "" : "text", "aria-sort": order }, button);
}

function opRow(row) {
  const cells = COLUMNS.map(([, valueOf, format]) => {
    const value = valueOf(profile.ops[row]);
    return format ? html("td", {}, value > 0 ? format(value) : "") : html("td", { class: "text", title: value }, value);
  });
  cells[0].prepend(html("span", { class: "swatch", style: `background: ${colours[row]}` }));
  const line = html("tr", { "data-row": row }, ...cells);
  line.addEventListener("click", () => pick(row));
  return line;
}

function showOps() {
  const values = profile.ops.map(COLUMNS[sorting.column][1]);
  const ascending = (a, b) => (values[a] > values[b]) - (values[a] < values[b]);
  const rows = [...values.keys()].sort(sorting.descending ? (a, b) => ascending(b, a) : ascending);
  byId("ops").tHead.replaceChildren(html("tr", {}, ...COLUMNS.map(heading)));
  byId("ops").tBodies[0].replaceChildren(...rows.slice(0, shownRows).map(opRow));
  byId("more").hidden = rows.length <= shownRows;
  markPickedRow();
}

function markPickedRow() {
  for (const line of byId("ops").tBodies[0].rows) line.classList.toggle("picked", Number(line.dataset.row) === picked);
}

showSummary();
drawTimeline();
drawRoofline();
showOps();
listen();
