// The tabs beside the map: why, the cache, the fields, the settings and a node's overview.

import { button, counted, element, grouped, refill } from "./dom.js";
import { overview } from "./overview.js";
import { copyButton, currentColumn, why } from "./why.js";

export function drawPanel(parent, side, setup, moment, act) {
  const size = side.counts[`node ${side.node}`]?.[2] ?? 0;
  const tabs = { why: "Why", cache: `Cache (${grouped(size)})`, fields: "Fields", settings: "Settings" };
  if (setup.overviews.length) tabs.overview = "Overview";
  const open = moment.tab in tabs ? moment.tab : "why";
  const needsNode = (tab) => tab === "overview" && !setup.overviews.includes(side.node);
  const choose = (tab) => (needsNode(tab) ? act("node", { node: setup.overviews[0], tab }) : act("tab", tab));
  const buttons = Object.entries(tabs).map(([tab, words]) =>
    button("", { role: "tab", "data-id": tab, "aria-selected": String(tab === open) }, () => choose(tab), words),
  );
  const isFix = moment.fix && setup.index === 1;
  const hide =
    isFix && button(".ge-hide", { "data-id": "hide", "aria-label": "Hide the fix" }, () => act("fix", null), "×");
  const title = setup.title || (moment.fix && "As it is");
  const nodes = setup.rows.filter((row) => row.role === "node").map((row) => row.name);
  const copy = () => copyButton(setup.python, isFix ? "Copy the fix" : "Copy as Python");
  const bodies = {
    why: () => [isFix && element("div.ge-corner", null, copy()), why(side, setup, moment, act)],
    cache: () => [nodeChoice(nodes, side, open, act), cache(side, setup, moment)],
    fields: () => fields(side, moment, act),
    settings: () => [
      element("div.ge-buttons", null, nodeChoice(nodes, side, open, act), copy()),
      settings(side, setup, act),
    ],
    overview: () => [
      nodeChoice([...new Set([...setup.overviews, side.node])], side, open, act),
      side.overview ? overview(side, moment, act) : element("p.ge-soft", null, "This node has no overview."),
    ],
  };
  refill(
    parent,
    element("div.ge-tabs", { role: "tablist" }, title && element("h4", { title }, title), buttons, hide),
    element(`div.ge-tab.ge-${open}`, { role: "tabpanel", tabindex: 0, "data-id": "panel" }, bodies[open]()),
  );
}

export function table({ columns, rows }) {
  const body = rows.map(({ values, isOwn }) =>
    element(
      isOwn ? "tr.ge-changed" : "tr",
      null,
      values.map((value) => element("td", { title: value }, value)),
    ),
  );
  const head =
    columns &&
    element(
      "thead",
      null,
      element(
        "tr",
        null,
        columns.map((name) => element("th", null, name)),
      ),
    );
  return element("table", null, head, element("tbody", null, body));
}

function nodeChoice(names, side, tab, act) {
  const options = names.map((name) => element("option", { value: name, selected: name === side.node }, name));
  const onchange = (event) => act("node", { node: event.target.value, tab });
  return element("select.ge-node-choice", { "aria-label": "Node", "data-id": "node", onchange }, options);
}

function cache({ cache: { columns, rows, size }, node }, setup, moment) {
  const soft = (words) => element("span.ge-soft", null, words);
  if (!size) return soft(size == null ? "This node remembers nothing." : "The cache is empty.");
  const rest = setup.run ? ` ${setup.run}.cache(${JSON.stringify(node)}) has them all.` : "";
  const note = rows.length < size ? `${grouped(rows.length)} of ${counted(size, "row")}.${rest}` : counted(size, "row");
  const today = new Date(moment.time).toISOString().slice(0, 11).replace("T", " ");
  const short = (value) => (value.startsWith(today) ? value.slice(today.length) : value);
  const listed = rows.map((row) => ({ ...row, values: row.values.map(short) }));
  return [soft(note), rows.length > 0 && table({ columns, rows: listed })];
}

function fields(side, moment, act) {
  const event = moment.inspected ?? moment.event;
  const added = moment.inspected ? [] : (currentColumn(side, moment)?.added ?? []);
  const rows = [
    ...added.map((values) => ({ values, isOwn: true })),
    ...(event?.fields ?? []).map((values) => ({ values })),
  ];
  if (!event) {
    const words = moment.status ? "This moment has no event of this track." : "No event has been played.";
    return [element("p.ge-soft", null, words), table({ rows })];
  }
  const go = () => act("seek", { event: event.position });
  return [
    element(
      "div.ge-buttons",
      null,
      element("b", null, `Event ${grouped(event.position)} of ${event.feed}`),
      event.track != null && button("", { "data-id": "follow" }, () => act("follow", event.track), "Follow track"),
      moment.inspected && moment.followed == null && button("", { "data-id": "go" }, go, "Go to it"),
    ),
    table({ rows }),
  ];
}

function settings(side, setup, act) {
  const rows = setup.settings[side.node].map(({ name, value, choices, isKnob }) => {
    if (!isKnob || !setup.isEditable) return [element("span", null, name), element("span", { title: value }, value)];
    const onchange = (event) => act("turn", { side: setup.index, name, value: event.target.value });
    // JupyterLab cancels Enter, so the browser would wait for the focus to leave.
    const onkeydown = ({ key, target }) => {
      if (key !== "Enter" || choices) return;
      target.blur();
      target.focus();
    };
    const attributes = { "data-id": name, "aria-label": name, onchange, onkeydown };
    const options = choices?.map((choice) => element("option", { value: choice, selected: choice === value }, choice));
    const control = options ? element("select", attributes, options) : element("input", { ...attributes, value });
    return [element("span", null, name), control];
  });
  return element("div.ge-knobs", null, rows);
}
