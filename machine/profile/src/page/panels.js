// The summary, the warnings, the advice and the critical path.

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
  for (const [key, name] of Object.entries({ ...ENGINES, dma_latency: "DMA latency", handover: "Handovers", ...(profile.collectives.count ? { collectives: "Collectives" } : {}) })) {
    add(name, profile.critical_path_us[key], {});
  }
  for (const [key, { critical_us }] of Object.entries(profile.overheads)) {
    if (critical_us > 0) add(`Within all these: ${key.replace("_", " ")}`, critical_us, { class: "overhead" });
  }
}

/** What makes the program slow whatever else it does, above everything else. */
function showWarnings() {
  function warn(culprits, text) {
    if (culprits.length === 0) return;
    const others = culprits.length > 3 ? [` and ${grouped(culprits.length - 3)} more`] : [];
    byId("warnings").append(html("li", {}, `${text} `, ...culprits.slice(0, 3).map(opButton), ...others));
  }
  const { scalar_programs, spills } = profile.overheads;
  const share = ({ critical_us }) => `${percent(critical_us * 1e3)} of the critical path`;
  const slow = `Scalar programs are slow, and take ${share(scalar_programs)}. No instruction computes`;
  warn(ops.filter((op) => op.scalar_programs > 0), slow);
  const spilled = `Tiles that do not fit in SBUF spill ${bytes(profile.spill_bytes)}, which takes ${share(spills)}, in`;
  warn(ops.filter((op) => op.spill_bytes > 0), spilled);
}

function opButton(op) {
  const button = html("button", { type: "button", class: "op-button", title: op.op }, swatch(op), nameNode(op.name));
  button.append(html("span", { class: "place" }, op.place));
  button.addEventListener("click", () => pick(op));
  return button;
}

/** The advice writes code between backticks. */
const withCode = (text) => text.split("`").map((part, index) => (index % 2 ? html("code", {}, part) : part));

/** For the costliest ops, or for the costliest of those that are picked out. */
function showAdvice() {
  const chosen = picked ? ops.filter((op) => isPicked[op.row] && op.advice.length).slice(0, 3) : ops.slice(0, data.advised);
  const point = ({ critical_us, finding, remedy }) => {
    const words = [...withCode(finding), " ", html("strong", {}, ...withCode(remedy ?? ""))];
    return html("li", {}, html("span", { class: "figure" }, microseconds(critical_us)), html("span", {}, ...words));
  };
  const entry = (op) => {
    const head = html("div", { class: "about" }, opButton(op), html("p", {}, `is bound by ${op.bound}`));
    return html("div", { class: "entry" }, head, html("ul", {}, ...op.advice.map(point)));
  };
  const shared = (advice) => {
    const [count, example] = [`${counted(advice.ops, "op")}, such as`, opButton(ops[advice.costliest])];
    return html("div", { class: "entry" }, html("div", { class: "about" }, html("p", {}, count), example), html("ul", {}, point(advice)));
  };
  const nothing = chosen.length ? [] : [html("p", {}, "None of it is on the critical path, so making it quicker gains nothing.")];
  byId("advice").replaceChildren(...(picked ? [] : profile.shared_advice.map(shared)), ...chosen.map(entry), ...nothing);
  byId("advice").parentElement.hidden = data.advised === 0;
}

document.addEventListener("pick", showAdvice);
showSummary();
showWarnings();
showAdvice();
showCriticalPath();

