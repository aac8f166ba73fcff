// Two programs side by side.

const UNITS = { us: microseconds, bytes, flops, count: grouped };
const cell = (content, kind = "") => html("td", { class: kind }, content);
const headings = (...names) =>
  html("tr", {}, ...names.map(([name, kind = ""]) => html("th", { class: kind }, name)));
const bySign = (change) => (change < 0 ? "less" : change > 0 ? "more" : "");
const signed = (change, text) => (change < 0 ? "−" : change > 0 ? "+" : "") + text;

/** A bar for each side, as a share of `most`. */
function pairOfBars(values, most) {
  const bar = (value, side) => html("div", { class: `share ${"ab"[side]}`, style: `width: ${(100 * value) / most || 0}%` });
  return cell(html("div", { class: "pair" }, ...values.map(bar)), "bars");
}

function showSides() {
  byId("verdict").textContent = data.verdict.replaceAll(" us", " µs");
  data.notes.forEach((note) => byId("warnings").append(html("li", {}, note)));
  data.sides.forEach(({ name, latency_us, times, cores, target, bound }, side) => {
    const title = html("dt", { class: "named", title: name }, html("span", { class: `swatch ${"ab"[side]}` }), `${"AB"[side]}:\u00a0`, nameNode(name));
    const about = html("p", {}, `${times} on ${counted(cores, "core")} of ${target}, bound by ${bound}`);
    byId("sides").append(html("div", {}, title, html("dd", {}, microseconds(latency_us)), about));
  });
}

function describeChange({ a, b, change_percent: change }) {
  if (change === null) return a === null || b === null ? "" : "new";
  return Math.abs(change) < 0.05 ? "" : change >= 1000 ? `${grouped(Math.round(1 + change / 100))} ×` : signed(change, `${Math.abs(change).toFixed(1)}%`);
}

function showGroup(group) {
  const figures = data.figures.filter((figure) => figure.group === group);
  const row = (figure) => {
    const values = [figure.a, figure.b];
    // Bars share a scale where they share a unit, but no two counts are of one thing.
    const peers = figure.unit === "count" ? [figure] : figures.filter((other) => other.unit === figure.unit);
    const shown = values.map((value) => cell(value === null ? "unknown" : UNITS[figure.unit](value)));
    const change = cell(describeChange(figure), bySign(figure.change_percent ?? 1));
    return html("tr", {}, cell(figure.name, "text"), ...shown, change, pairOfBars(values, Math.max(...peers.flatMap(({ a, b }) => [a, b]))));
  };
  const head = headings([group, "text"], ["A"], ["B"], ["Change"], [""]);
  byId("groups").append(html("section", {}, html("table", { class: "figures" }, head, ...figures.map(row))));
}

let shownRows = 200;

function showChanges() {
  const times = (op) => [op.a, op.b].map((side) => side?.critical_us ?? null);
  const most = data.ops.reduce((most, op) => Math.max(most, ...times(op)), 0);
  const row = (op) => {
    const both = (key) => [...new Set([op.a, op.b].filter((side) => side && (key === "source" || side.critical_us > 0)).map((side) => side[key]))].join(" → ");
    const name = html("td", { class: "text", title: op.op }, html("div", { class: "named" }, nameNode(op.op)));
    const change = cell(op.change_us ? signed(op.change_us, microseconds(Math.abs(op.change_us))) : "", bySign(op.change_us));
    const shown = times(op).map((us) => cell(us === null ? "absent" : microseconds(us)));
    return html("tr", {}, name, change, ...shown, pairOfBars(times(op), most), cell(both("source"), "text"), cell(both("bound"), "text"));
  };
  const head = headings(["Op", "text"], ["Change"], ["A"], ["B"], [""], ["Source", "text"], ["Bound by", "text"]);
  byId("changes").tHead.replaceChildren(head);
  byId("changes").tBodies[0].replaceChildren(...data.ops.slice(0, shownRows).map(row));
  byId("more").hidden = data.ops.length <= shownRows;
}

byId("more").addEventListener("click", () => ((shownRows *= 4), showChanges()));
showSides();
new Set(data.figures.map((figure) => figure.group)).forEach(showGroup);
showChanges();
