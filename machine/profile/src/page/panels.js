// The summary

function showSummary() {
  const cores = `${profile.cores} ${profile.cores === 1 ? "core" : "cores"} of ${profile.target}`;
  const loops = profile.data_dependent
    ? " A loop that depends on data or is too long to follow is counted once, and a branch by one arm."
    : "";
  const isMeasured = profile.times === "measured";
  byId("machine").textContent = isMeasured
    ? `Measured on ${cores}, by the device's own trace.`
    : `Simulated on ${cores}, not measured on a device.${loops}`;
  const roofline = 1e3 * Math.max(profile.roofline.matmul_us, profile.roofline.hbm_us);
  const times = roofline > 0 ? ` (${grouped(Number((latency / roofline).toPrecision(3)))} ×)` : "";
  const figures = [
    ["Latency", time(profile.latency_us * 1e3), `Launch and teardown add ${time(profile.launch_us * 1e3)}`],
    ["Roofline", time(roofline) + times, "The matmuls at their peak rate, or moving each tensor once"],
    ["Bound by", data.bound, "What takes most of the critical path"],
    isMeasured
      ? ["DMA traffic", bytes(profile.dma_bytes), "A trace does not say from where to where"]
      : ["HBM traffic", bytes(traffic), `Spills are ${bytes(profile.spill_bytes)}`],
    ["Instructions", grouped(profile.executed_instructions), `${grouped(profile.stored_instructions)} are stored`],
  ];
  for (const [name, figure, title] of figures) {
    byId("figures").append(html("div", { title }, html("dt", {}, name), html("dd", {}, figure)));
  }
}

function showCriticalPath() {
  function add(name, us, attributes) {
    const bar = html("div", { class: "share", style: `width: ${(1e5 * us) / latency}%` });
    const cells = [time(us * 1e3), percent(us * 1e3), bar].map((content) => html("td", {}, content));
    byId("path").append(html("tr", attributes, html("td", { class: "text" }, name), ...cells));
  }
  for (const [key, name] of Object.entries({ ...ENGINES, dma_latency: "DMA latency", handover: "Handovers" })) {
    add(name, profile.critical_path_us[key], {});
  }
  for (const [key, { critical_us }] of Object.entries(profile.overheads)) {
    if (critical_us > 0) add(`Within all these: ${key.replace("_", " ")}`, critical_us, { class: "overhead" });
  }
}

// The roofline

const PLOT = { left: 90, right: 535, top: 10, bottom: 250 };

/** A logarithmic axis of whole decades that holds `values`. What lies beyond it is put at its end. */
function logAxis(values, from, to) {
  const powers = values.filter((value) => value > 0 && value < Infinity).map(Math.log10);
  const [low, high] = [Math.floor(Math.min(...powers)), Math.ceil(Math.max(...powers))];
  const at = (value) => from + ((to - from) * (Math.min(Math.max(Math.log10(value), low), high) - low)) / (high - low);
  return { at, ticks: Array.from({ length: high - low + 1 }, (_, step) => 10 ** (low + step)) };
}

function drawRoofline() {
  const [plot, bandwidth, { left, right, top, bottom }] = [byId("roofline"), data.peak_bytes_per_ns, PLOT];
  const useful = (work) => work.matmul_flops - work.transpose_flops;
  // The roof is that of the program's own types: fp32 has a quarter of the rate of bf16.
  const roof = useful(profile) > 0 ? useful(profile) / (profile.matmul_peak_us * 1e3) : data.peak_flops_per_ns;
  const point = (work, moved, ns) => ({ intensity: useful(work) / moved, rate: useful(work) / ns });
  const whole = point(profile, traffic, latency);
  const nanoseconds = (op) => 1e3 * Math.max(op.critical_us, Math.max(...Object.values(op.busy_us)) / profile.cores);
  const withMatmuls = ops.filter((op) => useful(op) > 0).slice(0, 500);
  const dots = withMatmuls.map((op) => ({ op, ...point(op, op.hbm_bytes, nanoseconds(op)) }));

  const [all, ridge] = [[whole, ...dots], roof / bandwidth];
  const x = logAxis([ridge / 10, ridge * 3, ...all.map((dot) => dot.intensity)], left, right);
  const y = logAxis([x.ticks[0] * bandwidth, roof * 1.05, ...all.map((dot) => dot.rate)], bottom, top);
  const text = (x, y, anchor, words) => plot.append(svg("text", { x, y, "text-anchor": anchor }, words));
  for (const tick of x.ticks) {
    plot.append(svg("line", { x1: x.at(tick), x2: x.at(tick), y1: top, y2: bottom }));
    text(x.at(tick), bottom + 15, "middle", grouped(tick));
  }
  for (const tick of y.ticks) {
    plot.append(svg("line", { x1: left, x2: right, y1: y.at(tick), y2: y.at(tick) }));
    text(left - 6, y.at(tick) + 4, "end", `${flops(tick * 1e9)}/s`);
  }
  text((left + right) / 2, bottom + 34, "middle", "FLOP for each byte of HBM traffic");
  const corners = [x.ticks[0], ridge, x.ticks.at(-1)].map((at) => [x.at(at), y.at(Math.min(roof, at * bandwidth))]);
  plot.append(svg("polyline", { points: corners.join(" ") }));
  text(right - 4, bottom - 6, "end", `The roof: ${bytes(bandwidth * 1e9)}/s and ${flops(roof * 1e9)}/s`);

  function circle({ intensity, rate }, name, attributes) {
    const title = svg("title", {}, `${name}: ${flops(rate * 1e9)}/s`);
    return plot.appendChild(svg("circle", { cx: x.at(intensity), cy: y.at(rate), ...attributes }, title));
  }
  for (const { op, ...dot } of dots) {
    const r = 3 + 7 * Math.sqrt((op.critical_us * 1e3) / latency);
    const drawn = circle(dot, describe(op), { class: "op", r, fill: op.colour });
    drawn.addEventListener("click", () => pick(op));
    document.addEventListener("pick", () => drawn.classList.toggle("picked", op === picked));
  }
  if (useful(profile) > 0) circle(whole, "The program", { class: "program", r: 11 });
  else text((left + right) / 2, bottom - 50, "middle", "This program has no matmuls, so it has no place on the plot.");
}

// The table of ops

const microseconds = (us) => time(us * 1e3);
/** Each column's heading, its value for an op, how a number is shown, and its class. An empty one is left out. */
const COLUMNS = [
  ["Op", (op) => op.name, undefined, "text"],
  ["Source", (op) => op.place, undefined, "text"],
  ["Critical path", (op) => op.critical_us, microseconds],
  ...Object.entries(ENGINES).map(([key, name]) => [name, (op) => op.busy_us[key] / profile.cores, microseconds]),
  ["HBM", (op) => op.hbm_bytes, bytes],
  ["DMA run", (op) => op.dma_bytes / Math.max(op.dma_descriptors, 1), bytes],
  ["Spills", (op) => op.spill_bytes, bytes, "overhead"],
  ["Transposes", (op) => op.transposes, grouped, "overhead"],
  ["Table loads", (op) => op.table_loads, grouped, "overhead"],
  ["Scalar programs", (op) => op.scalar_programs, grouped, "overhead"],
  ["Why scalar", (op) => op.fallback_reasons.join("; "), undefined, "reason"],
].filter(([, valueOf], column) => column < 3 || ops.some(valueOf));
const sorting = { column: 2, descending: true };
let shownRows = 200;

function heading([name, , format], column) {
  const button = html("button", { type: "button" }, name);
  button.addEventListener("click", () => {
    Object.assign(sorting, { column, descending: sorting.column === column ? !sorting.descending : Boolean(format) });
    showOps();
    byId("ops").tHead.querySelectorAll("button")[column].focus();
  });
  const order = sorting.column !== column ? "none" : sorting.descending ? "descending" : "ascending";
  return html("th", { class: format ? "" : "text", "aria-sort": order }, button);
}

function opRow(op) {
  const cells = COLUMNS.map(([, valueOf, format, kind = ""]) => {
    const value = valueOf(op);
    return html("td", { class: kind }, !format ? value : value > 0 ? format(value) : "");
  });
  [cells[0].title, cells[1].title] = [op.op, op.file];
  cells[0].prepend(html("span", { class: "swatch", style: `background: ${op.colour}` }));
  const line = html("tr", { "data-row": op.row, tabindex: 0 }, ...cells);
  line.addEventListener("click", () => pick(op));
  line.addEventListener("keydown", ({ key }) => key === "Enter" && pick(op));
  return line;
}

function showOps() {
  const [valueOf, wanted] = [COLUMNS[sorting.column][1], byId("filter").value.toLowerCase()];
  const ascending = (a, b) => (valueOf(a) > valueOf(b)) - (valueOf(a) < valueOf(b));
  const listed = ops.filter((op) => describe(op).toLowerCase().includes(wanted));
  listed.sort(sorting.descending ? (a, b) => ascending(b, a) : ascending);
  byId("ops").tHead.replaceChildren(html("tr", {}, ...COLUMNS.map(heading)));
  byId("ops").tBodies[0].replaceChildren(...listed.slice(0, shownRows).map(opRow));
  byId("more").hidden = listed.length <= shownRows;
  markPickedRow();
}

function markPickedRow() {
  for (const line of byId("ops").tBodies[0].rows) {
    line.classList.toggle("picked", Number(line.dataset.row) === picked?.row);
  }
}

/** Scrolls only the table, so that the timeline stays under the pointer. */
function revealPickedRow() {
  const [line, frame] = [document.querySelector("tr.picked"), byId("ops").parentElement];
  const below = line ? line.offsetTop - frame.scrollTop : 0;
  if (line && (below < line.offsetHeight || below > frame.clientHeight - line.offsetHeight)) {
    frame.scrollTop = line.offsetTop - frame.clientHeight / 2;
  }
}

byId("filter").addEventListener("input", showOps);
byId("more").addEventListener("click", () => ((shownRows *= 4), showOps()));
document.addEventListener("pick", markPickedRow);
document.addEventListener("pick", revealPickedRow);
showSummary();
showCriticalPath();
drawRoofline();
showOps();
