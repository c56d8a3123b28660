// The tables beside the Explorer's map.

import { button, element, grouped, refill, signOverflow } from "./dom.js";

const TITLES = {
  outputs: "Outputs",
  tracks: "Tracks",
  places: "Places",
  fences: "Fences",
  problems: "Problems",
  fields: "Fields",
};

export class TabPanel {
  constructor({ tabs }, act) {
    Object.assign(this, { names: tabs, act });
    this.tabs = element("div.ge-tabs", { role: "tablist" });
    this.tools = element("div.ge-buttons");
    this.body = element("div.ge-tab.ge-detail", { role: "tabpanel", onkeydown: (event) => this.press(event) });
    this.box = element("div.ge-panel", null, this.tabs, this.tools, this.body);
  }

  /** A fence that `isNew` gets the keyboard, to be named. */
  show({ tab, fenceCount, editing, details }, isNew) {
    const tabButton = (name) =>
      button(
        "",
        { role: "tab", "data-id": name, "aria-selected": String(name === tab) },
        () => this.act("tab", name),
        TITLES[name],
        name === "fences" && fenceCount > 0 && ` (${grouped(fenceCount)})`,
      );
    refill(this.tabs, this.names.map(tabButton));
    const place = tab === "places" ? (details?.table.current ?? null) : null;
    const tools = JSON.stringify([editing?.name, place]);
    if (tools !== this.shownTools) this.showTools(editing?.name, place); // Or it would take a name from under the user's hands.
    this.shownTools = tools;
    if (isNew && editing) {
      this.tools.firstChild.focus({ preventScroll: true });
      this.tools.firstChild.select();
    }
    if (details) this.showTable(details.table, tab);
    else if (!this.table) refill(this.body, element("p.ge-soft", null, "Following the tracks…"));
  }

  showTools(fence, place) {
    if (fence == null) {
      const keep = place != null && button("", { "data-id": "keep" }, () => this.act("keep", place), "Keep as a fence");
      return refill(this.tools, keep);
    }
    let asked = fence;
    const rename = () => {
      if (name.value !== asked && name.isConnected) this.act("rename", { old: fence, new: name.value });
      asked = name.value;
    };
    const name = element("input", {
      value: fence,
      "aria-label": "Name",
      "data-id": "name",
      onchange: rename,
      onkeydown: ({ key }) => key === "Enter" && rename(),
    });
    const remove = button("", { "data-id": "delete" }, () => this.act("delete"), "Delete");
    refill(this.tools, name, remove, button("", { "data-id": "done" }, () => this.act("unselect"), "Done"));
  }

  showTable(table, tab) {
    const [text, before] = [JSON.stringify(table), this.table];
    if (text === before?.text) return;
    this.table = { ...table, text, tab };
    if (!table.size) refill(this.body, element("p.ge-soft", null, table.empty));
    else refill(this.body, element("table", null, this.head(table), this.rows(table)), rest(table));
    const current = this.body.querySelector(".ge-changed");
    if (tab !== before?.tab || String(table.order) !== String(before.order)) this.body.scrollTop = 0;
    if (current && table.current !== before?.current) {
      const [row, box] = [current, this.body].map((each) => each.getBoundingClientRect());
      if (row.top < box.top + row.height || row.bottom > box.bottom) this.body.scrollTop += row.top - box.top - box.height / 2;
    }
    requestAnimationFrame(() => signOverflow(this.body));
  }

  head({ columns, order: [sorted, isDescending] }) {
    const heading = ([name, kind]) =>
      element(
        `th.ge-${kind}`,
        { "aria-sort": name === sorted && (isDescending ? "descending" : "ascending") },
        button("", { "data-id": `sort ${name}` }, () => this.act("sort", [name, kind === "number"]), name),
      );
    return element("thead", null, element("tr", null, columns.map(heading)));
  }

  /** Tab reaches one row, and the arrows the others. */
  rows({ columns, rows, current }) {
    const first = rows.some(([key]) => key === current) ? current : rows[0][0];
    const row = ([key, cells]) =>
      element(
        key === current ? "tr.ge-changed" : "tr",
        { tabindex: key === first ? 0 : -1, "data-id": `row ${key}`, onclick: () => this.act("row", key) },
        cells.map((cell, at) => element(`td.ge-${columns[at][1]}`, { title: cell }, cell)),
      );
    return element("tbody", null, rows.map(row));
  }

  press(event) {
    const row = event.target.closest("tbody tr");
    const keys = {
      ArrowDown: () => row.nextElementSibling?.focus(),
      ArrowUp: () => row.previousElementSibling?.focus(),
      Enter: () => row.click(),
      " ": () => row.click(),
    };
    if (!row || !keys[event.key]) return;
    keys[event.key]();
    event.preventDefault();
  }
}

function rest({ rows, size }) {
  const words = `${grouped(rows.length)} of ${grouped(size)} rows. Sort, or choose fewer events, to see others.`;
  return rows.length < size && element("p.ge-soft", null, words);
}
