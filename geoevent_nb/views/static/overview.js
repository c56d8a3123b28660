// A node's overview tab: a throttle's lanes, or an enricher's rates.

import { button, countBelow, counted, element, grouped, timeOfDay } from "./dom.js";

const LANES = 8;
const BACK = 2.5; // Intervals before now.

export function overview(side, moment, act) {
  const data = side.overview;
  return data.arrivals ? lanes(data, moment, side, act) : rates(data, moment, side.counts[`rates ${side.node}`] ?? []);
}

/** `arrivals` are `[position, track, time, opened, passed]`, in order. The strip's track always has a lane. */
function lanes({ arrivals, interval, labels, start: first }, moment, side, act) {
  const [from, to] = [moment.time - BACK * interval, moment.time + interval];
  const played = arrivals.slice(
    countBelow(arrivals, from - interval, (each) => each[2]),
    countBelow(arrivals, moment.position, (each) => each[0]),
  );
  const leading = side.strip?.key;
  const latest = new Set(
    [leading, ...played.map((each) => each[1]).reverse()].filter((track) => Object.hasOwn(labels, track)),
  );
  const start = Math.max(from, first - interval / 20);
  const x = (time) => (100 * (Math.max(time, start) - start)) / (to - start);
  const rows = [...latest]
    .slice(0, LANES)
    .sort()
    .flatMap((track) => {
      const own = played.filter((each) => each[1] === track);
      const intervals = [...new Set(own.map((each) => each[3]))]
        .filter((opened) => opened + interval > start)
        .map((opened) => element("b", { style: `left: ${x(opened)}%; right: ${100 - x(opened + interval)}%` }));
      const marks = ["dropped", "sent"].map((kind, passed) => {
        const times = own.filter((each) => each[4] === passed && each[2] >= start).map((each) => x(each[2]).toFixed(0));
        return [...new Set(times)].map((at) =>
          element(`span.ge-mark.ge-${kind}`, { style: `left: ${at}%` }, element("i")),
        );
      });
      const now = element("u", { style: `left: ${x(moment.time)}%` });
      const attributes = {
        title: `Follow ${labels[track]}`,
        "data-id": track,
        "aria-pressed": String(track === leading),
      };
      return [
        button(".ge-link", attributes, () => act("follow", track), labels[track]),
        element("div.ge-lane", null, intervals, now, marks),
      ];
    });
  if (!rows.length) return element("p.ge-soft", null, "No track has reached this node lately.");
  const key = (kind, words) => element(`span.ge-mark.ge-${kind}`, null, element("i"), words);
  return [
    element("div.ge-lanes", null, rows, element("span"), axis(start, to)),
    element("div.ge-keys", null, key("sent", "passed"), key("dropped", "dropped"), "Each box is one interval."),
  ];
}

/** `series` are stacked counts for equal spans of time, and `backlog` the longest queue in each. */
function rates({ series, backlog, from, to }, moment, tallies) {
  const bins = series[0].counts.length;
  const totals = series[0].counts.map((_, bin) => series.reduce((sum, each) => sum + each.counts[bin], 0));
  const tops = totals.map(() => 0);
  const most = Math.max(1, ...totals);
  const bars = series.map(({ name, counts }) => {
    const boxes = counts.map((count, bin) => {
      tops[bin] += count;
      return `M${bin + 0.1} ${most - tops[bin]}h.8v${count}h-.8z`;
    });
    return element(`path.ge-${name}`, { d: boxes.join("") });
  });
  const now = (bins * (moment.time - from)) / (to - from || 1);
  const chart = (title, height, ...parts) => [
    element("small.ge-soft", null, title),
    element(
      "svg.ge-chart",
      { viewBox: `0 0 ${bins} ${height}`, preserveAspectRatio: "none" },
      parts,
      element("rect.ge-future", { x: now, width: bins, height }),
      element("path.ge-line.ge-current", { d: `M${now} 0V${height}` }),
    ),
  ];
  const [waiting = 0, wait = 0] = tallies.slice(series.length);
  const behind = `${counted(waiting, "event")}, a wait of ${grouped(Math.round(wait / 100) / 10)} s`;
  const longest = Math.max(1, ...(backlog ?? []));
  const queue = backlog?.map((events, bin) => `${bin + 0.5},${longest - events}`).join(" ");
  const keys = series.map(({ name, words }, at) =>
    element("span.ge-key", null, element(`i.ge-${name}`), `${grouped(tallies[at] ?? 0)} ${words}`),
  );
  return [
    element("div.ge-keys", null, keys, "so far"),
    chart(`Lookups, up to ${grouped(most)} a bar`, most, bars),
    backlog
      ? chart(
          `Backlog now: ${behind}. At most ${grouped(longest)}`,
          longest,
          element("polyline.ge-line", { points: queue }),
        )
      : element("p.ge-soft", null, "Give the layer a latency to see the server's backlog."),
    axis(from, to),
  ];
}

function axis(from, to) {
  const ends = [from, to].map((time) => element("span", null, timeOfDay(Math.round(time / 1000) * 1000)));
  return element("div.ge-axis", null, ends);
}
