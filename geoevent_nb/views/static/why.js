// The Why tab: what happened at this moment and, where the judge found a fault, its cause, its count and its fix.

import { button, element, timeOfDay } from "./dom.js";

/** The strip's column for this moment. There is none where the moment does not concern the strip's track. */
export function currentColumn({ strip }, moment) {
  const last = strip?.columns.at(-1);
  return last?.id === moment.id ? last : null;
}

/** This moment's faults, the chosen node's first. A row that should have gone is a fault for as long as it stays. */
export function faultsOf(side, moment) {
  const all = side.strip?.columns.at(-1)?.why.faults ?? [];
  const faults = currentColumn(side, moment) ? all : all.filter((fault) => fault.lasts);
  return [...faults].sort((a, b) => (b.node === side.node) - (a.node === side.node));
}

/** What happened, as a mark and a title. */
export function verdictOf(side, moment) {
  const [fault] = faultsOf(side, moment);
  if (fault) return { mark: "fault", title: fault.title };
  const title = moment.status ? "Nothing happens to this track now" : "No event has been played";
  return currentColumn(side, moment)?.why ?? { mark: "note", title };
}

export function why(side, setup, moment, act) {
  if (!moment.status) return element("p.ge-soft", null, "No event has been played. Press Step, or click the time bar.");
  const [column, faults] = [currentColumn(side, moment), faultsOf(side, moment)];
  const { what, steps = [], notes = [] } = column?.why ?? { what: lastHeardOf(side.strip) };
  const said = element(
    "ol",
    null,
    steps.map(([node, words]) => element("li", null, element("b", null, node), " ", words)),
  );
  const found = (id, isFault) => finding(id, isFault, setup, moment, act);
  if (!faults.length) {
    const { mark, title } = verdictOf(side, moment);
    return [heading(mark, title), element("p.ge-what", null, what), said, notes.map((id) => found(id, false))];
  }
  const hasSeveralNodes = faults.some(({ node }) => node !== faults[0].node);
  const told = faults.map((fault, at) => [
    heading("fault", hasSeveralNodes ? `${fault.title}, at ${fault.node}` : fault.title),
    element("p.ge-what", null, [at === 0 && what.replace(/([^.])$/, "$1."), fault.what].filter(Boolean).join(" ")),
    fault.cause !== faults[at + 1]?.cause && section("Cause", withNames(fault.cause, setup.rows)),
  ]);
  const summary = element("summary", { "data-id": "steps" }, "What each node did");
  return [
    ...told,
    ...[...new Set(faults.map((fault) => fault.finding))].map((id) => found(id, true)),
    ...notes.map((id) => found(id, false)),
    steps.length > 0 && element("details", null, summary, said),
  ];
}

/** A button that puts Python on the clipboard. */
export function copyButton(python, words) {
  const copy = button(
    ".ge-copy",
    { title: python, "data-id": "copy" },
    async () => {
      try {
        await navigator.clipboard.writeText(python);
        copy.textContent = "Copied";
      } catch {
        copy.replaceWith(element("code", null, python)); // Browsers keep the clipboard from plain HTTP pages.
      }
    },
    words,
  );
  return copy;
}

function finding(id, isFault, setup, moment, act) {
  const { count, cause, advice, python } = setup.findings[id];
  const canShow = setup.showsFixes === true || setup.showsFixes === id;
  const show = button(".ge-fix.ge-primary", { "data-id": "fix" }, () => act("fix", id), "Show the fix beside this");
  // The fix that is on show has its own button, which copies it as Settings now has it.
  const buttons = moment.fix !== id && [canShow && show, copyButton(python, "Copy the fix")];
  return [
    isFault ? section("In the whole feed", count) : section("Worth knowing", withNames(`${count} ${cause}`, setup.rows)),
    advice && section(python ? "Fix" : "Advice", withNames(advice, setup.rows)),
    python && buttons && element("div.ge-buttons", null, buttons),
  ];
}

function lastHeardOf({ label, columns }) {
  const last = columns.at(-1);
  return last ? `The latest moment of ${label} was at ${timeOfDay(last.time)}.` : `${label} has sent nothing yet.`;
}

function heading(mark, title) {
  return element(`h3.ge-mark.ge-${mark}`, null, element("i"), element("span", null, title));
}

function section(title, words) {
  return element("p", null, element("b.ge-soft", null, title), words);
}

/** Nodes' names stand out in place of their quotes, since an export's can be whole phrases. */
function withNames(text, rows) {
  const names = rows.filter((row) => row.role === "node").map((row) => row.name);
  const patterns = names.sort((a, b) => b.length - a.length).map((name) => name.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&"));
  const parts = text.split(new RegExp(`['"](${patterns.join("|")})['"]`));
  return parts.map((part, at) => (at % 2 ? element("strong", null, part) : part));
}
