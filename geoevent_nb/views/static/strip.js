// The strip: a row for each node, a column for each recent event of one key, and bands for what nodes remember.

import { button, counted, element, grouped, refill, timeOfDay } from "./dom.js";
import { faultsOf } from "./why.js";

const MOST_ROWS = 5;
const NARROWEST = 58;
const LETTER = 6.2; // Pixels, in a wide font.
const BAND_LETTER = 5.9;
const BOLD_LETTER = 7.2;
const MOST_LETTERS = 24;
const SHORT_BAND = 18; // Letters that a band one column long may ask room for.

/** The strips of services side by side have the same columns, at the same widths. */
export function drawStrips(shown, width, moment, act) {
  const { strip } = shown[0].side;
  if (!strip?.columns.length) {
    const words = strip ? `${strip.label} has sent nothing yet.` : "Each node's part will show here.";
    for (const { parts } of shown) refill(parts.strip, element("p.ge-soft", null, words));
    return;
  }
  const labelWidth = width < 600 ? 128 : 204;
  const strips = shown.map(({ side: { strip }, setup }) => ({
    all: strip.columns,
    rows: rowsOf(setup.rows, strip.columns),
  }));
  const widths = fitted(strips, width - labelWidth - 12);
  shown.forEach(({ parts, side, setup }, at) => {
    const grid = { columns: strips[at].all.slice(-widths.length), rows: strips[at].rows, widths, width, labelWidth };
    drawStrip(parts.strip, grid, side, setup, moment, act);
  });
}

function drawStrip(parent, { columns, rows, widths, width, labelWidth }, side, setup, moment, act) {
  const sum = (shares) => shares.reduce((a, b) => a + b);
  const roomOf = ({ start, length }) => ((width - labelWidth) * sum(widths.slice(start, start + length))) / sum(widths);
  const isCurrent = (column) => column.id === moment.id;
  const faults = faultsOf(side, moment);
  const isCause = (row) => faults.some(({ culprits }) => culprits.includes(row.id));
  const isMisled = (row) => faults.some((fault) => fault.isMisled && row.id === `node ${fault.node}`);
  const leastHeight = moment.sides.length > 1 ? 22 : 34;

  const parts = [];
  const heights = ["16px"];
  const lines = new Map(); // Each row's line of the grid.
  for (const row of rows) {
    const bands = bandsOf(row, columns, isMisled(row));
    const line = heights.length + 1;
    lines.set(row.id, line);
    heights.push(bands.length ? "minmax(19px, 28px)" : `minmax(${leastHeight}px, 42px)`, ...bands.map(() => "17px"), "4px");
    const isFed = row.above.includes(rows[rows.indexOf(row) - 1]?.id);
    const look = { isCause: isCause(row), isFed, isFlat: !bands.length, tab: moment.tab };
    parts.push(placed(nodeBox(row, side, look, setup, act), line, 1, bands.length + 1));
    parts.push(placed(element("div.ge-rule"), line + bands.length + 1, 2, 1, columns.length));
    columns.forEach((column, at) => {
      const cell = column.cells[row.id];
      if (cell?.mark) parts.push(placed(mark(cell, wordsAt(columns, at, row), row, column), line, at + 2));
      const isPartner = (other) => other.time === cell.partner && other.cells[row.id]?.mark;
      const partner = cell?.partner ? columns.slice(0, at).findLastIndex(isPartner) : -1;
      if (partner >= 0) parts.push(placed(element("div.ge-join"), line, partner + 2, 1, at - partner));
    });
    bands.forEach((spans, at) => {
      for (const span of spans) {
        parts.push(placed(band(span, roomOf(span)), line + at + 1, span.start + 2, 1, span.length));
      }
    });
  }
  const behind = columns.flatMap((column, at) => {
    const marked = rows.filter((row) => column.cells[row.id]?.mark).map((row) => lines.get(row.id));
    const kind = isCurrent(column) ? ".ge-current" : "";
    const title = column.isOwn ? `Go to event ${grouped(column.position - 1)}` : "Go to this moment";
    const go = () => act("go", column.id);
    const time = button(`.ge-time${kind}`, { title, "data-id": column.id }, go, timeOfDay(column.time));
    return [
      kind && placed(element("div.ge-now"), 1, at + 2, heights.length),
      marked.length > 1 && placed(element(`div.ge-path${kind}`), marked[0], at + 2, marked.at(-1) - marked[0] + 1),
      placed(time, 1, at + 2),
    ];
  });
  const tracks = widths.map((share) => `minmax(0, ${share}fr)`).join(" ");
  const style = `grid-template-columns: ${labelWidth}px ${tracks}; grid-template-rows: ${heights.join(" ")}`;
  // The grid itself stays, and so does how far it is scrolled.
  if (!parent.querySelector(".ge-grid")) refill(parent, element("div.ge-heading"), element("div.ge-grid"));
  parent.lastChild.style.cssText = style;
  refill(parent.firstChild, heading(side.strip, columns));
  refill(parent.lastChild, behind, parts);
  const cause = rows.length > MOST_ROWS && parent.querySelector(".ge-cause");
  if (cause) parent.lastChild.scrollTop = cause.offsetTop - parent.lastChild.clientHeight / 3;
}

/** The rows on the key's way. Where they are many, only those that did something or remember it. */
function rowsOf(rows, columns) {
  const having = (test) => rows.filter((row) => columns.some(({ cells }) => cells[row.id] && test(cells[row.id])));
  const all = having(() => true);
  return all.length <= MOST_ROWS ? all : having((cell) => cell.mark || cell.bands);
}

function heading({ label }, columns) {
  const total = columns.at(-1).count;
  const own = columns.filter((column) => column.isOwn).length;
  if (!total) return element("b", null, `${label}, node by node`);
  const share = own && own < total ? `Its last ${own} of ${counted(total, "event")}` : `Its ${counted(total, "event")}`;
  const note = element(
    "span.ge-soft",
    null,
    `${share} so far.`,
    element("span.ge-extra", null, " Counts are up to this moment."),
  );
  return [element("b", null, label, element("span.ge-extra", null, ", node by node")), note];
}

/** The widths of the latest columns that fit, each as wide as its words in any strip. */
function fitted(strips, room) {
  for (let start = 0; ; start++) {
    const wishes = strips.map(({ all, rows }) => widthsOf(all.slice(start), rows));
    const widths = wishes[0].map((_, at) => Math.max(...wishes.map((each) => each[at])));
    if (widths.length <= 2 || widths.reduce((a, b) => a + b) <= room) return widths;
  }
}

function widthsOf(columns, rows) {
  const spans = rows.flatMap((row) => bandsOf(row, columns).flat());
  return columns.map((column, at) => {
    const most = at === columns.length - 1 ? MOST_LETTERS : SHORT_BAND;
    const alone = spans.filter((span) => span.start === at && span.length === 1);
    const letters = Math.max(
      ...rows.map((row) => wordsAt(columns, at, row).length),
      ...alone.map((span) => Math.min(span.texts.at(-1).length, most) - 2),
    );
    const least = at === columns.length - 1 ? 104 : Math.max(NARROWEST, LETTER * timeOfDay(column.time).length + 6);
    return Math.max(least, 28 + LETTER * Math.min(letters, MOST_LETTERS));
  });
}

/** Words that repeat along a row are said once. */
function wordsAt(columns, at, row) {
  const words = columns[at].cells[row.id]?.words ?? "";
  return at === columns.length - 1 || words !== columns[at - 1]?.cells[row.id]?.words ? words : "";
}

/** For each of a row's bands, its runs of equal words. */
function bandsOf(row, columns, isMisled = false) {
  // A track stays where it was while another's event touches it.
  const latestOwn = (n) => columns.slice(0, n + 1).findLast((each) => each.isOwn) ?? columns[n];
  const bands = row.bands.map((prefix, at) => {
    const sourceOf = (column, n) => (row.role === "feed" ? latestOwn(n) : column);
    return { prefix, values: columns.map((column, n) => sourceOf(column, n).cells[row.id]?.bands?.[at]) };
  });
  for (const { values } of bands.filter((each) => each.values.some((value) => value?.actual))) {
    const actual = values.map((value) => value?.words && { words: value.actual ?? value.words });
    bands.push({ prefix: "the table has", values: actual });
  }
  const isWrong = (value, at) =>
    Boolean(value.actual) || (isMisled && at < columns.length - 1 && value.words !== truthAt(latestOwn(at)));
  return bands
    .map(({ prefix, values }) => {
      const spans = spansOf(values, isWrong);
      // What a band is gets said once, where there is most room.
      const roomiest = spans.reduce((best, each) => (each.length > best.length ? each : best), spans[0]);
      return spans.map((span) => ({ ...span, texts: bandTexts(span, row, prefix, span === roomiest) }));
    })
    .filter((spans) => spans.length);
}

function spansOf(values, isWrongAt) {
  const spans = [];
  values.forEach((value, start) => {
    if (!value) return;
    const [last, isWrong] = [spans.at(-1), isWrongAt(value, start)];
    const goesOn = last && last.start + last.length === start && last.words === value.words;
    if (goesOn && last.isWrong === isWrong && last.until === value.until) last.length++;
    else spans.push({ ...value, start, length: 1, isWrong });
  });
  return spans;
}

/** Where the track really is, as the feed's own band says. */
function truthAt({ cells }) {
  return Object.entries(cells).find(([row]) => row.startsWith("feed "))?.[1].bands?.[0].words;
}

/** The ways to word a band, the fullest first. */
function bandTexts({ words, until }, row, prefix, isRoomiest) {
  if (row.bands.length > 1) return [words ? `${prefix} record` : `no ${prefix}`];
  if (!words) return [`${prefix} ${row.nothing}`, `knows ${row.nothing}`, row.nothing].slice(isRoomiest ? 0 : 1);
  const timed = until ? `${words}, until ${timeOfDay(until)}` : words;
  return isRoomiest ? [`${prefix} ${timed}`, `${prefix} ${words}`, timed, words] : [timed, words];
}

function band({ words, tone, texts, isWrong }, room) {
  const text = texts.find((each) => (isWrong ? BOLD_LETTER : BAND_LETTER) * each.length + 14 <= room) ?? texts.at(-1);
  const kinds = `${words ? `.ge-tone-${tone ?? "plain"}` : ".ge-empty"}${isWrong ? ".ge-fault" : ""}`;
  return element(`div.ge-band${kinds}`, { title: texts[0].includes(words) ? texts[0] : `${texts[0]}: ${words}` }, text);
}

function mark(cell, words, row, column) {
  const said = column.why.steps.filter(([node]) => row.role === "node" && node === row.name);
  const title = said.map(([, each]) => each).join("; ") || cell.words;
  return element(`div.ge-mark.ge-${cell.mark}`, { title }, element("i"), element("span", null, words));
}

function nodeBox(row, side, { isCause, isFed, isFlat, tab }, setup, act) {
  const [received = 0, sent = 0] = side.counts[row.id] ?? [];
  const above = setup.rows.filter((each) => row.above.includes(each.id) && each.role === "node");
  const arrivals = above.length ? `${grouped(received)} in, ` : ""; // Else it is the event's number over again.
  const counts = { node: `${grouped(sent)} out`, output: counted(received, "event") }[row.role];
  const names = setup.rows.filter((each) => row.above.includes(each.id)).map((each) => each.name);
  const source = names.length > 1 || (!isFed && names.length) ? `after ${names.join(", ")}` : "";
  const details = [source, row.caption].filter(Boolean).map((each) => (counts ? ` · ${each}` : each));
  const lines = [
    element("b", null, element("span", null, row.name)),
    element(
      "small",
      null,
      isCause && element("em", null, "the cause"),
      row.role === "node" && element("span.ge-arrivals", null, arrivals),
      element("span", null, counts),
      element(counts ? "span.ge-extra" : "span", null, details),
    ),
  ];
  const kinds = `.ge-node${isCause ? ".ge-cause" : ""}${isFed ? ".ge-fed" : ""}${isFlat ? ".ge-flat" : ""}`;
  const title = [row.name, source, row.caption].filter(Boolean).join("\n");
  if (row.role !== "node") return element(`div${kinds}`, { title }, lines);
  const attributes = { title, "data-id": row.id, "aria-pressed": String(row.name === side.node) };
  const hasTab = tab === "settings" || (tab === "overview" && setup.overviews.includes(row.name));
  return button(kinds, attributes, () => act("node", { node: row.name, tab: hasTab ? tab : "cache" }), lines);
}

function placed(part, row, column, rows = 1, columns = 1) {
  part.style.gridArea = `${row} / ${column} / span ${rows} / span ${columns}`;
  return part;
}
