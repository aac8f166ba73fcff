// The roofline: a roof for each rate that the program's matmuls have, and a dot for each op that has matmuls.

/** What has no HBM traffic stands in a column of its own, at `apart`, beyond the axis. */
const PLOT = { left: 90, right: 476, apart: 530, top: 16, bottom: 300 };
const [RADIUS, MOST_DOTS, MOST_LABELS] = [5, 2000, 14];
const plot = byId("roofline");
const svg = (tag, attributes, ...children) => fill(document.createElementNS(plot.namespaceURI, tag), attributes, children);
const usefulFlops = (work) => work.matmul_flops - work.transpose_flops;

/** A logarithmic axis of whole decades that holds `values`. */
function logAxis(values, from, to) {
  const powers = values.filter((value) => value > 0 && value < Infinity).map(Math.log10);
  const [low, high] = [Math.floor(Math.min(...powers)), Math.ceil(Math.max(...powers))];
  const at = (value) => from + ((to - from) * (Math.log10(value) - low)) / (high - low);
  return { at, ticks: Array.from({ length: high - low + 1 }, (_, step) => 10 ** (low + step)) };
}

/** Its `roof` is that of its own types and traffic. Rates are in FLOP a nanosecond. */
function pointOf(work, moved, ns) {
  const [intensity, peak] = [usefulFlops(work) / moved, usefulFlops(work) / (work.matmul_peak_us * 1e3)];
  return { intensity, peak, rate: usefulFlops(work) / ns, roof: Math.min(peak, intensity * data.peak_bytes_per_ns) };
}

function describePoint(name, { intensity, rate, peak, roof }) {
  const share = (limit) => `${Number(((100 * rate) / limit).toPrecision(2))}%`;
  const moved = intensity < Infinity ? `${grouped(Number(intensity.toPrecision(3)))} FLOP a byte` : "no HBM traffic";
  const underHbm = roof < peak ? `, and ${share(roof)} of what HBM allows` : "";
  return `${name}\n${flops(rate * 1e9)}/s and ${moved}\n${share(peak)} of the peak of its types${underHbm}`;
}

/** Dots that would touch become one mark, at the place of the costliest. */
function marksOf(dots) {
  const marks = [];
  for (const dot of dots) {
    const near = marks.find((mark) => Math.hypot(mark.x - dot.x, mark.y - dot.y) < 2 * RADIUS + 1);
    if (near) near.dots.push(dot);
    else marks.push({ ...dot, dots: [dot] });
  }
  return marks;
}

/** Makes a mark readable by pointing at it, and by tabbing to it. */
function explain(node, describeNow) {
  function read() {
    const box = node.getBoundingClientRect();
    showTip(describeNow(), box.right - 8, box.top + box.height / 2);
  }
  fill(node, { tabindex: 0, role: "img", "aria-label": describeNow() }, []);
  ["pointerenter", "focus"].forEach((kind) => node.addEventListener(kind, read));
  ["pointerleave", "blur"].forEach((kind) => node.addEventListener(kind, () => showTip(undefined)));
  return read;
}

/** Each click or Enter picks the next of its ops. */
function drawMark({ x, y, dots }) {
  const node = plot.appendChild(svg("circle", { class: "op", cx: x, cy: y, r: RADIUS, fill: dots[0].op.colour }));
  const current = () => dots.findIndex(({ op }) => op === picked);
  const read = explain(node, () => {
    const dot = dots[Math.max(current(), 0)];
    const among = `\n${Math.max(current(), 0) + 1} of ${dots.length} ops here: click or press Enter for the next`;
    return describePoint(describe(dot.op), dot) + (dots.length > 1 ? among : "");
  });
  const next = () => (pick(dots[(current() + 1) % dots.length].op), read());
  node.addEventListener("click", next);
  node.addEventListener("keydown", ({ key }) => key === "Enter" && next());
  document.addEventListener("pick", () => node.classList.toggle("picked", dots.some(({ op }) => isPicked[op.row])));
}

function labelOf({ dots }) {
  const { parts, place } = dots[0].op;
  const name = parts.length > 1 ? parts.slice(-2).join("") : `${parts[0]} ${place.slice(place.indexOf(":"))}`.trimEnd();
  return (name.length > 26 ? `…${name.slice(-25)}` : name) + (dots.length > 1 ? ` +${dots.length - 1}` : "");
}

/** Puts `words` at the nearest place that none of the `taken` boxes covers, with a line back if that is far. */
function drawLabel({ x, y }, words, taken) {
  // A page that is not laid out yet cannot measure text, so this is a generous guess.
  const [width, height] = [6.4 * words.length, 12];
  const overlaps = (a, b) => a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
  const fits = (box) => box.x > PLOT.left && box.x + width < 560 && box.y > 0 && box.y + height < PLOT.bottom;
  for (const rise of [0, 1, -1, 2, -2, 3, -3, 4, -4, 5, 6, 7]) {
    for (const side of [1, -1]) {
      const [near, level] = [x + side * (RADIUS + 4 + 3 * Math.abs(rise)), y + rise * (height + 2)];
      const box = { x: side > 0 ? near : near - width, y: level - height / 2, width, height };
      if (!fits(box) || taken.some((other) => overlaps(box, other))) continue;
      if (rise) plot.append(svg("line", { class: "leader", x1: x, y1: y, x2: near, y2: level }));
      plot.append(svg("text", { class: "label", x: near, y: level + 4, "text-anchor": side > 0 ? "start" : "end" }, words));
      return taken.push(box);
    }
  }
}

function drawAxes(x, y, hasColumn) {
  const { left, right, apart, top, bottom } = PLOT;
  const text = (x, y, anchor, words) => plot.append(svg("text", { x, y, "text-anchor": anchor }, words));
  for (const tick of x.ticks) {
    plot.append(svg("line", { x1: x.at(tick), x2: x.at(tick), y1: top, y2: bottom }));
    text(x.at(tick), bottom + 15, "middle", tick < 1 ? tick.toPrecision(1) : grouped(tick));
  }
  for (const tick of y.ticks) {
    plot.append(svg("line", { x1: left, x2: right, y1: y.at(tick), y2: y.at(tick) }));
    text(left - 6, y.at(tick) + 4, "end", `${flops(tick * 1e9)}/s`);
  }
  text((left + right) / 2, bottom + 34, "middle", `FLOP for each byte of HBM traffic, at ${bytes(data.peak_bytes_per_ns * 1e9)}/s`);
  if (hasColumn) {
    plot.append(svg("rect", { class: "column", x: apart - 18, y: top, width: 36, height: bottom - top }));
    text(apart, bottom + 15, "middle", profile.times === "measured" ? "unknown" : "no traffic");
  }
}

const DASHES = ["none", "7 3", "2 3", "9 3 2 3"];

function drawRoofs(x, y, end) {
  const bandwidth = data.peak_bytes_per_ns;
  data.roofs.forEach(({ name, flops_per_ns: peak }, index) => {
    const [foot, dash] = [Math.max(x.ticks[0], y.ticks[0] / bandwidth), { "stroke-dasharray": DASHES[index] }];
    // The slope belongs to the highest roof.
    const slope = index ? [] : [[x.at(foot), y.at(foot * bandwidth)]];
    const corners = [...slope, [x.at(peak / bandwidth), y.at(peak)], [end, y.at(peak)]];
    plot.append(svg("polyline", { class: "roof", points: corners.join(" "), ...dash }));
    const sample = svg("svg", { viewBox: "0 0 24 6" }, svg("polyline", { points: "0,3 24,3", ...dash }));
    byId("roofs").append(html("li", {}, sample, `${name}: ${flops(peak * 1e9)}/s`));
  });
}

function drawRoofline() {
  const { left, right, apart, top, bottom } = PLOT;
  const nanoseconds = (op) => 1e3 * Math.max(op.critical_us, Math.max(...Object.values(op.busy_us)) / profile.cores);
  const withMatmuls = ops.filter((op) => usefulFlops(op) > 0).slice(0, MOST_DOTS);
  const dots = withMatmuls.map((op) => ({ op, ...pointOf(op, op.hbm_bytes, nanoseconds(op)) }));
  const whole = dots.length ? [pointOf(profile, traffic, latency)] : [];
  const [all, peaks] = [[...whole, ...dots], data.roofs.map((roof) => roof.flops_per_ns)];

  const ridges = peaks.map((peak) => peak / data.peak_bytes_per_ns);
  const x = logAxis([ridges.at(-1) / 4, ridges[0] * 2, ...all.map((dot) => dot.intensity)], left, right);
  const y = logAxis([peaks.at(-1) / 4, peaks[0] * 1.05, ...all.map((dot) => dot.rate)], bottom, top);
  const hasColumn = all.some((dot) => dot.intensity === Infinity);
  all.forEach((dot) => Object.assign(dot, { x: dot.intensity < Infinity ? x.at(dot.intensity) : apart, y: y.at(dot.rate) }));
  drawAxes(x, y, hasColumn);
  drawRoofs(x, y, hasColumn ? apart + 18 : right);
  if (dots.length === 0) {
    const words = "This program has no matmuls, so it has no place on the plot.";
    return plot.append(svg("text", { x: (left + right) / 2, y: bottom - 20, "text-anchor": "middle" }, words));
  }

  const marks = marksOf(dots);
  for (const mark of marks) {
    plot.append(svg("line", { class: "stem", x1: mark.x, x2: mark.x, y1: mark.y, y2: y.at(mark.roof), stroke: mark.op.colour }));
  }
  const around = ({ x, y }, reach) => ({ x: x - reach, y: y - reach, width: 2 * reach, height: 2 * reach });
  const roofs = peaks.map((peak, index) => ({ x: x.at(ridges[index]), y: y.at(peak), width: apart, height: 1 }));
  const taken = [around(whole[0], 11), ...marks.map((mark) => around(mark, RADIUS + 1)), ...roofs];
  marks.slice(0, MOST_LABELS).forEach((mark) => drawLabel(mark, labelOf(mark), taken));
  const ring = plot.appendChild(svg("circle", { class: "program", cx: whole[0].x, cy: whole[0].y, r: 10 }));
  explain(ring, () => describePoint("The whole program", whole[0]));
  marks.forEach(drawMark);
}

drawRoofline();
