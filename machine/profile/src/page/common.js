"use strict";
// What the page's parts share. Times are in nanoseconds, unless a name ends in `_us`.
// Text from the model only ever goes into text nodes.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const profile = data.profile;
const latency = Math.max(profile.latency_us * 1e3, 1);
const traffic = profile.hbm_read_bytes + profile.hbm_write_bytes;
const ENGINES = { tensor: "Tensor", vector: "Vector", scalar: "Scalar", gpsimd: "GpSimd", sync: "Sync", dma: "DMA" };

function fill(node, attributes, children) {
  Object.entries(attributes).forEach(([name, value]) => node.setAttribute(name, value));
  node.append(...children);
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS(byId("roofline").namespaceURI, tag), attributes, children);

function scaled(value, units, digits = 3) {
  const rounded = Number(value.toPrecision(digits));
  const unit = Math.min(Math.max(Math.floor(Math.log10(rounded) / 3), 0), units.length - 1);
  return `${Number((rounded / 1e3 ** unit).toPrecision(digits))} ${units[unit]}`;
}
const time = (ns, digits) => scaled(ns, ["ns", "µs", "ms", "s"], digits);
const bytes = (count) => scaled(count, ["B", "kB", "MB", "GB", "TB"]);
const flops = (count) => scaled(count, ["FLOP", "kFLOP", "MFLOP", "GFLOP", "TFLOP", "PFLOP"]);
const grouped = (count) => count.toLocaleString("en");
const percent = (ns) => `${Math.round((100 * ns) / latency)}%`;

// The costliest ops get colours that are easy to tell apart. Steps of the golden angle spread the paler rest.
const PALETTE = ["#4a8be0", "#ef8a2b", "#35a06a", "#e05a6f", "#9a77d8", "#1fb1c4", "#d2b21e", "#dd6fb5"];
const ops = profile.ops.map((op, row) => {
  const [name, place] = data.labels[row];
  return { ...op, row, name, place, colour: PALETTE[row] ?? `hsl(${(137.5 * row) % 360} 35% 64%)` };
});
const describe = (op) => `${op.name}  ${op.place}`;

/** The op that is picked out, if any. Each part of the page listens for `pick`. */
let picked;

function pick(op) {
  picked = op === picked ? undefined : op;
  document.dispatchEvent(new Event("pick"));
}

