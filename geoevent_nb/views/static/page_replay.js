// A saved replay: it picks each moment out of the records that Python worked out, and decides nothing about them.

import { countBelow, counted } from "./dom.js";

const COLUMNS = 12;
const MOST_CACHE_ROWS = 25;

export class SavedReplay {
  constructor(data) {
    this.data = data;
    unpack(data);
    // For each side and key, its columns in order.
    this.columns = data.sides.map(({ records }) => {
      const byKey = {};
      for (const record of records) {
        for (const [key, column] of Object.entries(record.columns)) {
          byKey[key] ??= [];
          byKey[key].push(column);
        }
      }
      return byKey;
    });
  }

  /** How many of the page's events are played at a position. */
  count(position) {
    return countBelow(this.data.positions, position);
  }

  /** The positions just after each event, or each of one track. */
  stops(track) {
    const { positions, events } = this.data;
    return positions.filter((_, at) => track == null || events[at].track === track).map((each) => each + 1);
  }

  at(position, sides, { followed, tab, node }) {
    const [count, stops] = [this.count(position), this.stops(followed)];
    const key = this.keyAt(count, sides, followed, stops);
    return {
      position,
      end: stops.at(-1) ?? 0,
      time: this.data.times[Math.max(count - 1, 0)] ?? 0,
      tab,
      event: this.data.events[count - 1],
      sides: sides.map((index) => this.side(index, position, count, key, tab, node)),
    };
  }

  /** Each track's mark, as `[place, symbol, the number of its event among the page's]`. */
  marks(index, position) {
    const marks = new Map();
    this.data.sides[index].records.slice(0, this.count(position)).forEach((record, at) => {
      for (const [track, place, symbol] of record.marks) {
        const last = marks.get(track);
        marks.set(track, [place, symbol, last && String(last[0]) === String(place) ? last[2] : at]);
      }
    });
    return [...marks.values()].filter(([, symbol]) => symbol);
  }

  fences(index, position) {
    return this.data.sides[index].fences.findLast((each) => each.position <= position);
  }

  keyAt(count, sides, followed, stops) {
    const ownKey = ({ columns }) => Object.keys(columns).find((key) => columns[key].isOwn);
    const recordsAt = (at) => sides.map((index) => this.data.sides[index].records[at]);
    if (followed != null) {
      const played = countBelow(stops, (this.data.positions[count - 1] ?? -1) + 2);
      return ownKey(recordsAt(this.count(stops[Math.max(played - 1, 0)]) - 1)[0]);
    }
    if (!count) return undefined;
    const records = recordsAt(count - 1);
    const own = ownKey(records[0]);
    const others = records.map(({ key }) => String(key)).filter((key) => key !== own && key in this.data.keys);
    return others[0] ?? own ?? records.flatMap(({ columns }) => Object.keys(columns))[0];
  }

  side(index, position, count, key, tab, chosen) {
    const { records, overviews, findings, node: usual } = this.data.sides[index];
    const node = Object.hasOwn(this.data.setup.sides[index].settings, chosen) ? chosen : usual;
    const side = { node, drawn: [], overview: overviews[node] };
    const record = records[count - 1];
    if (key !== undefined) {
      const all = this.columns[index][key] ?? [];
      const columns = all
        .slice(
          0,
          countBelow(all, position, (each) => each.position),
        )
        .slice(-COLUMNS);
      side.strip = { key: this.data.keys[key][0], label: this.data.keys[key][1], columns };
      side.drawn = trail(columns);
    }
    if (record) {
      const column = record.columns[key] ?? Object.values(record.columns).find((each) => each.isOwn);
      side.record = { ...record, why: column?.why };
      side.drawn.push(...(column?.drawn ?? []));
      const fault = column?.why.fault;
      side.finding =
        findings.find((each) => fault?.kind && each.python && each.node === fault.node) ??
        findings.find(({ positions }) => positions[countBelow(positions, record.position)] === record.position);
    }
    if (tab === "cache") side.cache = cacheAt(records.slice(0, count), node, side.strip?.key);
    return side;
  }
}

/** Undo what made the page small: see `_packed` in page.py. */
function unpack(data) {
  const byPosition = (a, b) => a.position - b.position;
  data.events.sort(byPosition);
  for (const { records, counts } of data.sides) {
    records.sort(byPosition);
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

function trail(columns) {
  const located = columns.filter((column) => column.place);
  const marked = columns.at(-1)?.isGone ? [] : located;
  const marks = (isHidden) => marked.filter((column) => column.isHidden === isHidden).map((column) => column.place);
  return [
    located.length > 1 && { symbol: "trail", lines: [located.map((column) => column.place)] },
    marks(false).length && { symbol: "seen", marks: marks(false) },
    marks(true).length && { symbol: "hidden", marks: marks(true) },
  ].filter(Boolean);
}

function cacheAt(records, node, own) {
  const held = new Map();
  for (const [name, key, words] of records.flatMap((record) => record.cache)) {
    if (name !== node) continue;
    held.delete(key);
    if (words) held.set(key, words);
  }
  const latest = [...held].reverse().sort((a, b) => (b[0] === own) - (a[0] === own));
  const rows = latest.slice(0, MOST_CACHE_ROWS).map((values) => ({ values, state: values[0] === own && "changed" }));
  const note =
    rows.length < held.size ? `The latest ${rows.length} of ${counted(held.size, "key")}` : counted(held.size, "key");
  return { columns: ["key", "what it remembers"], rows, note: `${note} among this page's events` };
}
