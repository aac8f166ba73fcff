// The table of ops, grouped by the scopes in their names.

/** How an op or a scope is held back, the worst first. */
function warningsOf(op) {
  const warnings = [
    op.scalar_programs > 0 && `slow: ${counted(op.scalar_programs, "scalar program")}`,
    op.spill_bytes > 0 && `${bytes(op.spill_bytes)} of spills`,
    op.transposes > 0 && counted(op.transposes, "transpose"),
    op.table_loads > 0 && counted(op.table_loads, "table load"),
  ];
  const listed = warnings.filter(Boolean).flatMap((text) => [", ", html("span", { class: "warning" }, text)]);
  const reasons = op.fallback_reasons.map((reason) => html("span", { class: "reason" }, ...withCode(reason)));
  return html("span", {}, ...listed.slice(1), ...reasons);
}

/** Each column's heading, what it sorts by, how that is shown unless it is text, and its class. */
const COLUMNS = [
  ["Op", (op) => op.name, undefined, "text"],
  ["Source", (op) => op.place, undefined, "text"],
  ["Critical path", (op) => op.critical_us, microseconds],
  ["Warnings", (op) => op.overhead_us, (_, op) => warningsOf(op), "overhead"],
  ["Bound by", (op) => (op.critical_us > 0 ? op.bound : ""), undefined, "text"],
  ...Object.entries(ENGINES).map(([key, name]) => [name, (op) => op.busy_us[key] / profile.cores, microseconds]),
  ["HBM", (op) => op.hbm_bytes, bytes],
  ["DMA run", (op) => op.dma_bytes / Math.max(op.dma_descriptors, 1), bytes],
].filter(([, valueOf], column) => column < 3 || ops.some(valueOf));
const SUMMED = "critical_us overhead_us instructions hbm_bytes spill_bytes dma_bytes dma_descriptors transposes table_loads scalar_programs";
/** Numbers within text count as numbers, so that line 9 comes before line 10. */
const collator = new Intl.Collator("en", { numeric: true });
const table = byId("ops");
const sorting = { column: 2, descending: true };
/** The names of the scopes that are folded. */
const folded = new Set();
let shownRows = 200;
/** The op or the scope in each row of the table. */
let shown = [];

/** A scope stands for its ops with the sums of their figures. */
function scopeOf(name, members, children) {
  const total = (key) => [key, sum(members, (op) => op[key])];
  const busy_us = Object.fromEntries(Object.keys(ENGINES).map((key) => [key, sum(members, (op) => op.busy_us[key])]));
  const own = { name, key: name, op: name, place: "", file: "", bound: "", fallback_reasons: [], members, children };
  return { ...own, busy_us, ...Object.fromEntries(SUMMED.split(" ").map(total)) };
}

/** Groups ops whose names agree up to `depth` parts. A scope with one op, or with one scope, gives way to that. */
function treeOf(members, depth = 0) {
  const groups = new Map();
  for (const op of members) {
    const key = depth + 1 < op.parts.length ? op.parts[depth] : op;
    (groups.get(key) ?? groups.set(key, []).get(key)).push(op);
  }
  return Array.from(groups.values(), (group) => {
    const children = group.length > 1 ? treeOf(group, depth + 1) : group;
    return children.length > 1 ? scopeOf(group[0].parts.slice(0, depth + 1).join(""), group, children) : children[0];
  });
}

const scopesIn = (nodes) => nodes.filter((node) => node.children).flatMap((node) => [node, ...scopesIn(node.children)]);

/** Each word of the filter may match any part of an op's name or place. */
function filtered() {
  const words = byId("filter").value.toLowerCase().split(/\s+/);
  return ops.filter((op) => words.every((word) => `${op.op} ${op.name} ${op.place}`.toLowerCase().includes(word)));
}

function listRows() {
  const [, valueOf, format] = COLUMNS[sorting.column];
  const ascending = (a, b) => (format ? valueOf(a) - valueOf(b) : collator.compare(valueOf(a), valueOf(b)));
  const order = sorting.descending ? (a, b) => ascending(b, a) : ascending;
  // A folded scope must not hide what the filter has found.
  const isOpen = (node) => Boolean(node.children) && (!folded.has(node.name) || byId("filter").value.trim() !== "");
  const rows = (nodes, depth, outer) =>
    [...nodes].sort(order).flatMap((node) => {
      const row = { node, depth, label: node.name.slice(outer.length), isOpen: isOpen(node) };
      return [row, ...(row.isOpen ? rows(node.children, depth + 1, node.name) : [])];
    });
  return rows(byId("group").checked ? treeOf(filtered()) : filtered(), 0, "");
}

function heading([name, , format, kind], column) {
  const button = html("button", { type: "button" }, name);
  button.addEventListener("click", () => {
    Object.assign(sorting, { column, descending: sorting.column === column ? !sorting.descending : Boolean(format) });
    showFromTop();
    table.tHead.querySelectorAll("button")[column].focus();
  });
  const order = sorting.column !== column ? "none" : sorting.descending ? "descending" : "ascending";
  return html("th", { class: kind ? "text" : "", "aria-sort": order }, button);
}

function foldButton(scope, isOpen) {
  const attributes = { type: "button", class: "fold", tabindex: -1, "aria-label": isOpen ? "Fold" : "Unfold" };
  const button = html("button", attributes);
  button.addEventListener("click", (event) => (event.stopPropagation(), fold(scope, isOpen)));
  return button;
}

function tableRow({ node, depth, label, isOpen }, index) {
  const cells = COLUMNS.map(([, valueOf, format, kind = ""]) => {
    const value = valueOf(node);
    return html("td", { class: kind }, !format ? value : value > 0 ? format(value, node) : "");
  });
  [cells[0].title, cells[1].title] = [node.op, node.file];
  const mark = node.children ? foldButton(node, isOpen) : swatch(node);
  cells[0].replaceChildren(html("div", { class: "named", style: `padding-left: ${14 * depth}px` }, mark, nameNode(label)));
  if (node.children) cells[1].append(html("span", { class: "place" }, counted(node.members.length, "op")));
  const line = html("tr", { tabindex: index ? -1 : 0, ...(node.children && { "aria-expanded": isOpen }) }, ...cells);
  line.addEventListener("click", () => pick(node));
  return line;
}

function showOps() {
  const rows = listRows();
  shown = rows.slice(0, shownRows).map((row) => row.node);
  table.tHead.replaceChildren(html("tr", {}, ...COLUMNS.map(heading)));
  table.tBodies[0].replaceChildren(...rows.slice(0, shownRows).map(tableRow));
  byId("more").hidden = rows.length <= shownRows;
  byId("nothing").hidden = rows.length > 0;
  byId("nothing").textContent = ops.length ? `No op matches “${byId("filter").value.trim()}”.` : "It has no instructions.";
  markPickedRow();
}

function showFromTop() {
  showOps();
  table.parentElement.scrollTop = 0;
}

const lineOf = (node) => table.tBodies[0].rows[shown.findIndex((other) => other.key === node?.key)];

function fold(scope, isToFold) {
  folded[isToFold ? "add" : "delete"](scope.name);
  showOps();
  lineOf(scope)?.focus();
}

function markPickedRow() {
  shown.forEach((node, index) => table.tBodies[0].rows[index].classList.toggle("picked", node.key === picked?.key));
}

/** Unfolds the scopes around it, and scrolls only the table, so that the timeline stays under the pointer. */
function revealPickedRow() {
  if (picked && !lineOf(picked)) {
    [...folded].filter((name) => picked.name.startsWith(name)).forEach((name) => folded.delete(name));
    shownRows = Math.max(shownRows, listRows().findIndex((row) => row.node.key === picked.key) + 20);
    showOps();
  }
  const [line, frame] = [lineOf(picked), table.parentElement];
  const below = line ? line.offsetTop - frame.scrollTop : 0;
  if (line && (below < table.tHead.offsetHeight || below > frame.clientHeight - line.offsetHeight)) {
    frame.scrollTop = line.offsetTop - frame.clientHeight / 2;
  }
}

function onRowKey(event) {
  const line = event.target.closest("tr");
  const [node, step] = [shown[line.sectionRowIndex], { ArrowUp: -1, ArrowDown: 1 }[event.key]];
  if (step) table.tBodies[0].rows[line.sectionRowIndex + step]?.focus();
  else if (event.key === "Enter") pick(node);
  else if (node.children && /^Arrow/.test(event.key)) fold(node, event.key === "ArrowLeft");
  else return;
  event.preventDefault();
}

/** A large model opens with its layers folded: the scopes at the first level that has several. */
function foldLayers() {
  let level = treeOf(ops);
  byId("grouping").hidden = !level.some((node) => node.children);
  const scopes = () => level.filter((node) => node.children);
  while (scopes().length === 1) level = scopes()[0].children;
  if (ops.length > 40) scopesIn(level).forEach((scope) => folded.add(scope.name));
}

ops.forEach((op) => (op.parts = partsOf(op.name)));
table.tBodies[0].addEventListener("keydown", onRowKey);
byId("filter").addEventListener("input", showFromTop);
byId("group").addEventListener("change", showFromTop);
byId("more").addEventListener("click", () => ((shownRows *= 4), showOps()));
document.addEventListener("pick", markPickedRow);
document.addEventListener("pick", revealPickedRow);
foldLayers();
showOps();

