"use strict";
// What every page uses. Times are in nanoseconds, unless a name ends in `_us`.
// Text from the model only ever goes into text nodes.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

function fill(node, attributes, children) {
  Object.entries(attributes).forEach(([name, value]) => node.setAttribute(name, value));
  node.append(...children);
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const sum = (items, valueOf) => items.reduce((total, item) => total + valueOf(item), 0);

function scaled(value, units, digits = 3) {
  const rounded = Number(value.toPrecision(digits));
  const unit = clamp(Math.floor(Math.log10(rounded) / 3), 0, units.length - 1);
  return `${Number((rounded / 1e3 ** unit).toPrecision(digits))} ${units[unit]}`;
}
const time = (ns, digits) => scaled(ns, ["ns", "µs", "ms", "s"], digits);
const microseconds = (us) => time(us * 1e3);
const bytes = (count) => scaled(count, ["B", "kB", "MB", "GB", "TB"]);
const flops = (count) => scaled(count, ["FLOP", "kFLOP", "MFLOP", "GFLOP", "TFLOP", "PFLOP"]);
const grouped = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;

/** A name's scopes, each with the mark that ends it, and then the op itself. PyTorch's modules end with a dot. */
function partsOf(name) {
  const [parts, last] = [[""], name.lastIndexOf("/")];
  let depth = 0;
  name.split("").forEach((letter, at) => {
    parts[parts.length - 1] += letter;
    depth = Math.max(depth + (letter === "(") - (letter === ")"), 0);
    const endsScope = letter === "/" || /^\w\.\w/.test(name.slice(at - 1, at + 2));
    if (at === last || (at < last && depth === 0 && endsScope)) parts.push("");
  });
  return parts;
}

/** A name that loses the middle when it is too long, and never its end. */
function nameNode(name) {
  const parts = partsOf(name.replace(/[/.]$/, ""));
  const [end, inner] = [parts.pop(), parts.pop() ?? ""];
  const scopes = [html("span", { class: "outer" }, parts.join("")), html("span", { class: "inner" }, inner)];
  return html("span", { class: "name" }, ...scopes, html("span", {}, end));
}

