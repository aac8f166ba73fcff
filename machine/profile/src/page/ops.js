// The ops of a profile, which of them are picked out, and the tooltip.

const profile = data.profile;
const latency = Math.max(profile.latency_us * 1e3, 1);
const traffic = profile.hbm_read_bytes + profile.hbm_write_bytes;
const ENGINES = { tensor: "Tensor", vector: "Vector", scalar: "Scalar", gpsimd: "GpSimd", sync: "Sync", dma: "DMA" };
const percent = (ns) => `${Math.round((100 * ns) / latency)}%`;

// The costliest ops get colours that are easy to tell apart. Steps of the golden angle spread the paler rest.
const PALETTE = ["#4a8be0", "#ef8a2b", "#35a06a", "#e05a6f", "#9a77d8", "#1fb1c4", "#d2b21e", "#dd6fb5"];
const ops = profile.ops.map((op, row) => {
  const [name, place] = data.labels[row];
  const own = { ...op, row, name, place, colour: PALETTE[row] ?? `hsl(${(137.5 * row) % 360} 35% 64%)` };
  return Object.assign(own, { members: [own], key: row });
});
const describe = (op) => `${op.name}  ${op.place}`.trimEnd();
const swatch = (op) => html("span", { class: "swatch", style: `background: ${op.colour}` });

/** The op or the scope that is picked out, if any. Either has its ops as `members`. The panels listen for `pick`. */
let picked;
/** For each op, whether it is among those. */
let isPicked = new Uint8Array(ops.length);

/** Picking the same again clears it. */
function pick(choice) {
  picked = choice?.key === picked?.key ? undefined : choice;
  isPicked = new Uint8Array(ops.length);
  picked?.members.forEach((op) => (isPicked[op.row] = 1));
  document.dispatchEvent(new Event("pick"));
}

/** Shows `text` below a point of the window, or above it where there is no room. Without text, it hides. */
function showTip(text, x, y) {
  const tip = byId("tip");
  Object.assign(tip, { hidden: !text, textContent: text ?? "" });
  if (!text) return;
  Object.assign(tip.style, { left: 0, top: 0 });
  const { clientWidth, clientHeight } = document.documentElement;
  const { width, height } = tip.getBoundingClientRect();
  const top = y + 16 + height > clientHeight - 4 ? y - 12 - height : y + 16;
  tip.style.left = `${Math.max(Math.min(x + 12, clientWidth - width - 4), 0)}px`;
  tip.style.top = `${clamp(top, 0, Math.max(clientHeight - height, 0))}px`;
}

