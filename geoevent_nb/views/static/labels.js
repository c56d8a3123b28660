// What lies over a map, whoever draws the map: names, the legend, and the button that changes the view.

import { element, refill, swatch } from "./dom.js";

const SAMPLE = 22; // Pixels between the places tried for a fence's name.
const MOST_NAMES = 30;
const LETTER = 7.4; // Pixels, generously.

const northing = (latitude) =>
  (Math.asinh(Math.tan((Math.min(Math.max(latitude, -85), 85) * Math.PI) / 180)) * 180) / Math.PI;

/** Web Mercator, from a longitude and latitude to pixels from the top left, and back. */
export function projection({ longitude, latitude, zoom }, width, height) {
  const [scale, north] = [(256 * 2 ** zoom) / 360, northing(latitude)];
  return {
    pixel: ([x, y]) => [width / 2 + (x - longitude) * scale, height / 2 - (northing(y) - north) * scale],
    place: ([x, y]) => [
      longitude + (x - width / 2) / scale,
      (Math.atan(Math.sinh(((north - (y - height / 2) / scale) * Math.PI) / 180)) * 180) / Math.PI,
    ],
  };
}

/** The closest view, in quarters of a zoom level, that holds these places. */
export function viewAround(places, width, height, margin) {
  const { pixel, place } = projection({ longitude: 0, latitude: 0, zoom: 0 }, 0, 0);
  const [west, top, east, bottom] = boundsOf(places.map(pixel));
  const scale = margin * Math.min(width / (east - west), height / (bottom - top));
  const [longitude, latitude] = place([(west + east) / 2, (top + bottom) / 2]);
  return { longitude, latitude, zoom: Math.min(Math.max(Math.floor(4 * Math.log2(scale)) / 4, 0), 17) };
}

/** `map` has the `view`, the `drawn` things, and a `note` of what is left out. */
export function drawLabels(parent, [width, height], map, fences, symbols) {
  const { pixel, place } = projection(map.view, width, height);
  // The zoom buttons, the view's button and the legend are in the way.
  const taken = [
    [0, 0, 46, 80],
    [width - 96, 0, width, 56],
    [0, height - 30, width, height],
  ];
  const isFree = (box) => box[0] > 2 && box[1] > 2 && box[2] < width - 2 && !taken.some((other) => overlap(box, other));
  const boxAt = (x, y, words) => [x, y - 8, x + LETTER * words.length + 4, y + 8];
  const label = (kinds, [x, y], words) =>
    element(`span.ge-label${kinds}`, { style: `left: ${x}px; top: ${y}px` }, words);

  for (const [x, y] of map.drawn.flatMap((each) => (each.isOther ? [] : (each.marks ?? []))).map(pixel))
    taken.push([x - 7, y - 7, x + 7, y + 7]);
  for (const path of map.drawn.flatMap((each) => (each.symbol === "trail" ? each.lines : []))) {
    for (const [x, y] of along(path.map(pixel))) taken.push([x, y, x, y]);
  }
  const labels = [];
  for (const { label: words, marks, symbol } of map.drawn.filter((each) => each.label).reverse()) {
    const [x, y] = pixel(marks[0]);
    if (x < 0 || x > width || y < 0 || y > height) continue;
    const span = LETTER * words.length + 4;
    const offsets = [
      [16, 0],
      [-16 - span, 0],
      [-span / 2, -22],
      [-span / 2, 22],
      [10, -20],
      [-10 - span, -20],
      [10, 20],
      [-10 - span, 20],
    ];
    const boxes = offsets.map(([across, down]) => boxAt(x + across, y + down, words));
    const box = boxes.find(isFree) ?? boxes[x < width / 2 ? 0 : 1];
    taken.push(box);
    labels.push(label(`.ge-symbol-${symbol}`, box, words));
  }
  const first = samplesAroundEvent(fences, map, pixel);
  const others = samplesInside(fences, pixel, place, width, height).filter(([{ name }]) => !first.has(name));
  for (const [{ name, tone, since }, samples] of [...first.values(), ...others].slice(0, MOST_NAMES)) {
    const age = since == null || map.time == null ? "" : ` · ${ageInWords(map.time - since)}`;
    const words = (name.length > 28 ? `${name.slice(0, 27)}…` : name) + age;
    const box = samples.map(([x, y]) => boxAt(x - (LETTER / 2) * words.length, y, words)).find(isFree);
    if (!box) continue;
    taken.push(box);
    labels.push(label(`.ge-fence-label.ge-tone-${tone}`, box, words));
  }
  const isInView = ([x, y]) => x > 0 && x < width && y > 0 && y < height;
  const inView = map.drawn.filter(({ marks }) => !marks || marks.map(pixel).some(isInView));
  const keys = [...new Set(inView.map((each) => each.symbol))]
    .filter((name) => symbols[name].words)
    .map((name) => element("span.ge-key", null, swatch(symbols[name]), symbols[name].words));
  const note = map.note && element("span.ge-soft", null, map.note);
  refill(parent, labels, element("div.ge-legend", null, keys, note), scaleBar(map.view));
}

/** The fences from a feed that lie about this event are named first, however small: above or below themselves. */
function samplesAroundEvent(fences, map, pixel) {
  const here = map.drawn.find(({ symbol }) => symbol === "current")?.marks?.[0];
  const around = fences.filter(({ since, bounds }) => here && since != null && overlap(bounds, [...here, ...here]));
  return new Map(
    around.map((fence) => {
      const [west, south, east, north] = fence.bounds;
      const [[x, top], [, bottom]] = [north, south].map((latitude) => pixel([(west + east) / 2, latitude]));
      return [fence.name, [fence, [top - 12, bottom + 12, bottom + 30, top - 30].map((y) => [x, y])]];
    }),
  );
}

/** How old a fence from a feed is. */
function ageInWords(milliseconds) {
  const seconds = Math.round(milliseconds / 1000);
  if (seconds < 120) return `${seconds} s old`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min old` : `${Math.round(seconds / 3600)} h old`;
}

/** A few pixels on each leg of a path. */
function along(path) {
  const between = ([x, y], [toX, toY]) =>
    [0.2, 0.4, 0.6, 0.8].map((share) => [x + share * (toX - x), y + share * (toY - y)]);
  return path.slice(1).flatMap((to, at) => between(path[at], to));
}

function scaleBar({ latitude, zoom }) {
  const metresAPixel = (40075017 * Math.cos((latitude * Math.PI) / 180)) / (256 * 2 ** zoom);
  const power = 10 ** Math.floor(Math.log10(70 * metresAPixel));
  const metres = power * [5, 2, 1].find((each) => each * power <= 70 * metresAPixel);
  const words = metres < 1000 ? `${Number(metres.toPrecision(1))} m` : `${metres / 1000} km`;
  return element("span.ge-scale", { style: `width: ${metres / metresAPixel}px` }, words);
}

/** For each fence in view, the largest first, pixels to try for its name: those in no other fence and central lead. */
function samplesInside(fences, pixel, place, width, height) {
  const view = boundsOf([place([0, 0]), place([width, height])]);
  const near = fences.filter((fence) => overlap(fence.bounds, view));
  const found = new Map();
  const add = (fence, sample) => found.get(fence.name)?.[1].push(sample) ?? found.set(fence.name, [fence, [sample]]);
  for (let y = SAMPLE / 2; y < height; y += SAMPLE) {
    const latitude = place([0, y])[1];
    const row = near.filter(({ bounds }) => bounds[1] < latitude && latitude < bounds[3]);
    const edges = row.map((fence) => crossings(fence.area ?? [], latitude));
    for (let x = SAMPLE / 2; x < width; x += SAMPLE) {
      const longitude = place([x, y])[0];
      const around = row.filter((_, at) => edges[at].filter((edge) => edge < longitude).length % 2);
      for (const fence of around) add(fence, [x, y, around.length]);
    }
  }
  if (near.length <= MOST_NAMES) {
    for (const fence of near.filter(({ name }) => !found.has(name))) {
      const [x, y] = pixel([(fence.bounds[0] + fence.bounds[2]) / 2, fence.bounds[3]]);
      if (!fence.area || near.filter(({ name }) => name === fence.name).length === 1) add(fence, [x, y - 10, 1]);
    }
  }
  for (const [, samples] of found.values()) {
    const isOwn = new Set(samples.map(([x, y]) => `${x} ${y}`));
    const room = ([x, y]) =>
      [-2, -1, 1, 2].filter((n) => isOwn.has(`${x + n * SAMPLE} ${y}`)).length +
      [-1, 1].filter((n) => isOwn.has(`${x} ${y + n * SAMPLE}`)).length;
    const [x0, y0] = [0, 1].map((axis) => samples.reduce((sum, each) => sum + each[axis], 0) / samples.length);
    for (const sample of samples)
      sample.push(sample[2] * 1000 - room(sample) * 100 + Math.hypot(sample[0] - x0, sample[1] - y0) / 2);
    samples.sort((a, b) => a[3] - b[3]);
  }
  return [...found.values()].sort((a, b) => b[1].length - a[1].length);
}

/** The longitudes at which rings cross a parallel. */
function crossings(rings, latitude) {
  const found = [];
  for (const ring of rings) {
    for (let at = 1; at < ring.length; at++) {
      const from = ring[at - 1];
      const to = ring[at];
      if (from[1] > latitude !== to[1] > latitude)
        found.push(from[0] + ((latitude - from[1]) / (to[1] - from[1])) * (to[0] - from[0]));
    }
  }
  return found;
}

function boundsOf(points) {
  const [xs, ys] = [0, 1].map((axis) => points.map((point) => point[axis]));
  return [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
}

function overlap(a, b) {
  return a[0] <= b[2] && b[0] <= a[2] && a[1] <= b[3] && b[1] <= a[3];
}
