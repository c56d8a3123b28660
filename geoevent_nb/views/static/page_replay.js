// A saved replay: it picks each moment out of the records that Python worked out, and decides nothing about them.
// A moment is `{at, key}`, where `at` numbers the page's occasions, and is -1 before the first.

const COLUMNS = 12;
const MOST_CACHE_ROWS = 25;
export const NOBODY = -1;
export const POLL_END = 2;
export const EVENT = 3;

export class SavedReplay {
  constructor(data) {
    this.data = data;
    unpack(data);
    this.occasions = data.occasions.map(([position, time, kind, status]) => ({ position, time, kind, status }));
    this.events = new Map(data.events.map((event) => [event.position, event]));
    this.showFix(data.showsFix);
  }

  /** The fix is the last side, and may have moments that the service lacks. */
  showFix(isShown) {
    const hides = this.data.fix != null && !isShown;
    this.sides = [...this.data.sides.keys()].slice(0, hides ? -1 : undefined);
    this.moments = this.data.moments
      .map(([at, key, ...steps], number) => ({ at, key, number, steps: steps[hides ? 1 : 0] }))
      .filter(({ steps }) => steps != null);
  }

  occasion(at) {
    return this.occasions[at] ?? { position: 0, time: this.data.start, kind: 0, status: "" };
  }

  /** The input event that a moment is, if it is one. */
  event({ at, key }) {
    const { kind, position } = this.occasion(at);
    const event = kind === EVENT ? this.events.get(position - 1) : null;
    return event?.key === key ? event : null;
  }

  /** As `SteppedReplay.at` in replay.py. */
  at(moment, node, tab) {
    const { at, key } = moment;
    const { position, time, status } = this.occasion(at);
    const history = this.moments.filter((each) => each.key === key && each.at <= at).slice(-COLUMNS);
    const sides = this.sides.map((index) => this.side(index, moment, history, node, tab));
    return { id: at, key, position, time, status, tab, event: tab === "fields" ? this.event(moment) : null, sides };
  }

  /** Each track's mark, as `{symbol, place, event}`. */
  marks(index, at) {
    const marks = new Map();
    for (const record of this.data.sides[index].records.slice(0, at + 1)) {
      for (const [track, event, symbol, place] of record.marks) marks.set(track, { symbol, place, event });
    }
    return [...marks.values()].filter(({ symbol }) => symbol);
  }

  fences(index, at) {
    const { fences, fenceMoves } = this.data.sides[index];
    const given = fences.findLast((each) => each.at <= at);
    const moves = fenceMoves.filter((each) => each.at <= at);
    if (!moves.length) return given;
    const synced = new Map(moves.flatMap((each) => Object.entries(each.fences)));
    return { parts: [...given.parts, ...[...synced.values()].flat()], note: `${given.note} ${moves.at(-1).note}`.trim() };
  }

  side(index, { at, key }, history, chosen, tab) {
    const { records, overviews, node: usual } = this.data.sides[index];
    const { settings, rows } = this.data.setup.sides[index];
    const node = Object.hasOwn(settings, chosen) ? chosen : usual;
    const columns = history.map((each) => records[each.at].columns[key]);
    const [name, label] = this.data.keys[key] ?? [null, ""];
    const side = {
      node,
      counts: records[at]?.counts ?? {},
      strip: key !== NOBODY || at >= 0 ? { key: name, label, columns } : null,
      drawn: drawnFor(columns, history.at(-1)?.at === at, name != null),
    };
    if (tab === "overview") side.overview = overviews[node];
    if (tab === "cache") {
      const own = records[at]?.dealtWith[node]?.[key] ?? name;
      const isStateful = rows.some((row) => row.id === `node ${node}` && row.bands.length);
      const size = isStateful ? (side.counts[`node ${node}`]?.[2] ?? 0) : null;
      side.cache = size ? { ...cacheAt(records.slice(0, at + 1), node, own), size } : { rows: [], size };
    }
    return side;
  }
}

/** Undo what made the page small: see `_packed` in saved.py. */
function unpack(data) {
  for (const { records, counts } of data.sides) {
    records.sort((a, b) => a.at - b.at);
    const totals = Object.fromEntries(Object.entries(counts).map(([row, series]) => [row, series.map(() => 0)]));
    records.forEach((record, at) => {
      record.counts = {};
      for (const [row, series] of Object.entries(counts)) {
        totals[row] = totals[row].map((total, which) => total + series[which][at]);
        record.counts[row] = totals[row];
      }
    });
  }
}

/** As `_drawn` in replay.py. */
function drawnFor(columns, isCurrent, isTrack) {
  const located = columns.filter((column) => column.place && isTrack);
  const marked = columns.at(-1)?.isGone ? [] : located;
  const marks = (isHidden) => marked.filter((column) => column.isHidden === isHidden).map((column) => column.place);
  const last = columns.at(-1)?.drawn ?? [];
  const resting = last.filter(({ symbol }) => symbol === "current").map((each) => ({ ...each, label: "this track" }));
  return [
    located.length > 1 && { symbol: "trail", lines: cutAtSeam(located.map((column) => column.place)) },
    marks(false).length && { symbol: "seen", marks: marks(false) },
    marks(true).length && { symbol: "hidden", marks: marks(true) },
    ...(isCurrent ? last : resting),
  ].filter(Boolean);
}

function cutAtSeam(places) {
  const lines = [];
  places.forEach((place, at) => {
    if (at === 0 || Math.abs(place[0] - places[at - 1][0]) > 180) lines.push([]);
    lines.at(-1).push(place);
  });
  return lines;
}

/** As `CacheTable.at` in caches.py. */
function cacheAt(records, node, own) {
  const held = new Map();
  let [columns, isTooLarge] = [[], false];
  for (const change of records.flatMap((record) => record.cache).filter((each) => each.node === node)) {
    isTooLarge = Boolean(change.isTooLarge);
    columns = change.columns ?? columns;
    if (change.rows) held.set(change.key, change.rows);
  }
  const order = (a, b) => (a < b ? -1 : Number(a > b));
  const rows = [...(isTooLarge ? [] : held)]
    .flatMap(([key, rows]) => rows.map(([time, values]) => ({ key, time, values, isOwn: key === own })))
    .sort(
      (a, b) =>
        b.isOwn - a.isOwn || b.time - a.time || order(a.key, b.key) || order(a.values.join("\0"), b.values.join("\0")),
    );
  return { columns, rows: rows.slice(0, MOST_CACHE_ROWS).map(({ values, isOwn }) => ({ values, isOwn })) };
}
