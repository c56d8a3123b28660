// The strip under the Explorer's map: the chosen track over time, or else how many tracks report.

import { button, element, refill } from "./dom.js";
import { tickLabels } from "./explorer_time.js";

const MOST_KEYS = 4;

export function drawStrip(parent, { title, measure, axis, bands = [], lines, ends, isTrack }, act) {
  const kindOf = ({ kind, tone }) => `.ge-${kind}${tone == null ? "" : `.ge-tone-${tone}`}`;
  const wordsOf = ({ kind, name }) => ({ stop: "stopped", silence: "silent" })[kind] ?? `in ${name}`;
  const keys = [...new Map(bands.map((band) => [wordsOf(band), kindOf(band)]))]
    .slice(0, MOST_KEYS + 1)
    .map(([words, kind]) => element("span.ge-key", null, element(`i${kind}`), words));
  const clear = isTrack && button(".ge-link", { "data-id": "no track" }, () => act("track", null), "Show all tracks");
  const heading = element("div.ge-heading", null, element("b", null, title), element("span", null, measure), keys, clear);
  if (!axis) return refill(parent, heading);
  const band = (each) => {
    const [from, to] = each.span;
    return element(`i${kindOf(each)}`, { title: wordsOf(each), style: `left: ${100 * from}%; width: ${100 * (to - from)}%` });
  };
  const d = lines.map((line) => `M${line.map(([x, y]) => `${x} ${(1 - y).toFixed(4)}`).join("L")}h0`).join("");
  const chart = element(
    "svg",
    { viewBox: "0 0 1 1", preserveAspectRatio: "none", role: "img", "aria-label": `${title}: ${measure}` },
    !isTrack && d && element("path.ge-area", { d: `${d}V1H0z` }),
    element("path", { d }),
  );
  const scale = element("div.ge-ends", null, [...ends].reverse().map((words) => element("span", null, words)));
  refill(parent, heading, scale, element("div.ge-plot", null, bands.map(band), chart), tickLabels(axis));
}
