// The buttons, the search box and the time bar.

import { button, dayOf, element, grouped, refill, timeOfDay } from "./dom.js";

const SPEEDS = [1, 4, 20];
const MOST_SUGGESTIONS = 8;
const TICK_REACH = 5; // Pixels.

export class Controls {
  constructor(act) {
    this.act = act;
    this.stride = element("select.ge-stride", { "aria-label": "How far a step goes" });
    this.speed = element(
      "select.ge-speed",
      { "aria-label": "Steps a second", title: "Steps a second" },
      SPEEDS.map((speed) => element("option", { value: speed, selected: speed === 4 }, `${speed}/s`)),
    );
    this.target = element("select.ge-target", { "aria-label": "Jump to", onchange: () => this.drawTicks() });
    this.play = button(".ge-play", {}, () => (this.isPlaying ? this.pause() : this.start()), "Play");
    this.search = new TrackSearch(act);
    this.status = element("span.ge-status");
    const group = (...parts) => element("span.ge-group", null, parts);
    this.bar = element(
      "div.ge-bar",
      null,
      group(
        button(".ge-back", { title: "Left arrow" }, () => this.step(-1), "Back"),
        button(".ge-step.ge-primary", { title: "Right arrow" }, () => this.step(1), "Step"),
        this.stride,
      ),
      group(this.play, this.speed),
      group(
        button(".ge-previous", { "aria-label": "Previous", title: "Shift + left" }, () => this.jump(-1), "‹"),
        this.target,
        button(".ge-next", { "aria-label": "Next", title: "Shift + right" }, () => this.jump(1), "›"),
      ),
      this.search.box,
      this.status,
    );
    this.ticks = element("svg.ge-ticks", { viewBox: "0 0 1000 10", preserveAspectRatio: "none" });
    this.played = element("div.ge-played");
    this.mishaps = element("div");
    this.timeBar = element(
      "div.ge-time-bar",
      {
        role: "slider",
        tabindex: 0,
        "aria-label": "Event",
        onpointerdown: (event) => {
          this.timeBar.setPointerCapture(event.pointerId);
          this.seekTo(event);
        },
        onpointermove: (event) => this.timeBar.hasPointerCapture(event.pointerId) && this.seekTo(event),
      },
      this.played,
      this.ticks,
      this.mishaps,
    );
  }

  configure(setup) {
    this.setup = setup;
    offer(this.stride, setup.strides);
    this.targets = targetsOf(setup);
    const options = this.targets.map(({ id, label }) => ({ value: id, label }));
    // Until the user chooses, the most telling one leads, and findings come late.
    offer(this.target, options, this.target.value !== this.usualTarget);
    this.usualTarget = options[0]?.value;
    this.search.tracks = setup.tracks;
    this.timeBar.setAttribute("aria-valuemax", setup.total - 1);
    this.drawTicks();
    refill(
      this.mishaps,
      setup.mishaps.map((each) => this.mishap(each)),
    );
  }

  /** A band over the events of its time, with its name before it if there is room, since the harm comes after. */
  mishap({ label, from, to }) {
    const [left, right] = [from, to].map((number) => 100 * this.share(number - 0.5));
    const style = `left: ${left}%; width: ${right - left}%`;
    const name = element(`span${left > 15 ? ".ge-before" : ""}`, null, label.replace(/^the /, ""));
    return element("div.ge-blow", { title: label, style }, name);
  }

  show(moment) {
    const [here, isAnswer] = [`${moment.id} ${moment.key}`, moment.answer !== this.answer];
    const hasMoved = here !== this.here;
    [this.here, this.answer] = [here, moment.answer];
    const number = moment.position - 1;
    refill(
      this.status,
      moment.status
        ? [element("b", null, moment.status), ` · ${dayOf(moment.time)} ${timeOfDay(moment.time)} UTC`]
        : "before the first event",
    );
    this.played.style.width = `${100 * this.share(number)}%`;
    this.timeBar.setAttribute("aria-valuenow", number);
    this.search.show(moment.followed);
    if (!this.isPlaying) return;
    if (hasMoved && !moment.problem) this.schedule();
    else if (isAnswer && (moment.problem || moment.answers === "play")) this.pause();
  }

  step(n) {
    this.pause();
    this.act("step", { n, by: this.stride.value });
  }

  jump(n) {
    this.pause();
    if (this.target.value) this.act("jump", { target: this.target.value, back: n < 0 });
  }

  start() {
    this.isPlaying = true;
    this.play.textContent = "Pause";
    this.advance();
  }

  pause() {
    this.isPlaying = false;
    this.play.textContent = "Play";
    clearTimeout(this.timer);
  }

  /** Whether the key was one of ours. */
  press({ key, shiftKey, target }) {
    const direction = { ArrowRight: 1, ArrowLeft: -1 }[key];
    if (direction && shiftKey) this.jump(direction);
    else if (direction) this.step(direction);
    else if (key === "Home") this.act("go", "start");
    else if (key === "End") this.act("go", "end");
    else if (key === " " && !target.closest("button")) this.play.click();
    else return false;
    return true;
  }

  // The next step waits for this one's picture, so that a slow kernel builds up no queue.
  schedule() {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.advance(), this.steppedAt + 1000 / this.speed.value - performance.now());
  }

  advance() {
    if (!this.bar.isConnected) return this.pause();
    this.steppedAt = performance.now();
    this.act("play", this.stride.value);
  }

  share(number) {
    return Math.min(Math.max(number + 0.5, 0) / Math.max(this.setup.total, 1), 1);
  }

  drawTicks() {
    const chosen = this.targets.find((each) => each.id === this.target.value);
    const faults = this.targets.filter((each) => each.isFault && each !== chosen);
    const shown = [chosen, ...faults].filter(Boolean).sort((a, b) => a.isFault - b.isFault);
    this.stops = shown.flatMap(({ id, ticks }) => ticks.map((event) => ({ event, target: id })));
    this.target.title = chosen?.label ?? "";
    const paths = shown.map(({ ticks, isFault }) => {
      const places = new Set(ticks.map((number) => (1000 * this.share(number)).toFixed(0)));
      const d = [...places].map((x) => `M${x} ${isFault ? "0V10" : "3V7"}`).join("");
      return element(`path.${isFault ? "ge-fault" : ""}`, { d });
    });
    refill(this.ticks, paths);
  }

  seekTo({ clientX }) {
    const { left, width } = this.timeBar.getBoundingClientRect();
    const { total } = this.setup;
    const wanted = ((clientX - left) / width) * total - 0.5;
    const distance = ({ event }) => Math.abs(event - wanted);
    const near = this.stops.filter((each) => distance(each) <= (TICK_REACH * total) / width);
    const [tick] = near.sort((a, b) => distance(a) - distance(b));
    this.pause();
    if (total) this.act("seek", tick ?? { event: Math.min(Math.max(Math.round(wanted), 0), total - 1) });
  }
}

/** What there is to jump to on any side, the most telling first. Each side has its own count. */
export function targetsOf({ targets, sides, leading }) {
  const all = [...targets, ...sides.flatMap((side) => side.targets)];
  const merged = [...new Set(all.map(({ id }) => id))].map((id) => {
    const own = all.filter((each) => each.id === id);
    const [{ label, place }, isShared] = [own[0], targets.includes(own[0])];
    const counts = isShared ? own : sides.map((side) => side.targets.find((each) => each.id === id));
    const isFault = own.some((each) => each.isFault);
    const isAlike = all.some((each) => each.label === label && each.id !== id);
    const words = `${counts.map((each) => grouped(each?.count ?? 0)).join(" | ")} × ${label}`;
    return {
      id,
      isFault,
      label: `${isFault ? "◆ " : ""}${words}${isAlike && place ? ` at ${place}` : ""}`,
      rank: id === leading ? 0 : isShared ? 1 : isFault ? 2 : 3,
      ticks: own.flatMap((each) => each.ticks),
      moments: own.flatMap((each) => each.moments ?? []),
    };
  });
  return merged.sort((a, b) => a.rank - b.rank);
}

class TrackSearch {
  constructor(act) {
    this.act = act;
    this.matches = [];
    this.input = element("input", {
      placeholder: "Follow track…",
      role: "combobox",
      "aria-label": "Follow a track, by id or name",
      autocomplete: "off",
      oninput: () => this.suggest(),
      onfocus: () => this.input.select(),
      onblur: () => this.close(),
      onkeydown: (event) => this.press(event),
    });
    this.clear = button(".ge-clear", { "aria-label": "Stop following" }, () => this.choose(null), "×");
    this.list = element("div.ge-suggestions", { role: "listbox" });
    this.box = element("span.ge-follow", null, this.input, this.clear, this.list);
  }

  show(followed) {
    this.followed = followed;
    this.clear.hidden = followed == null;
    if (!this.isTyping) this.input.value = followed ?? "";
  }

  suggest() {
    const typed = folded(this.input.value);
    const isExact = ([id]) => folded(id) === typed;
    const found = typed ? this.tracks.filter(([, label]) => folded(label).includes(typed)) : [];
    this.matches = found.sort((a, b) => isExact(b) - isExact(a)).slice(0, MOST_SUGGESTIONS);
    this.isTyping = true;
    this.highlight(0);
  }

  highlight(index) {
    this.index = (index + this.matches.length) % (this.matches.length || 1);
    const options = this.matches.map(([id, label], at) =>
      element(
        "div",
        { role: "option", "aria-selected": String(at === this.index), onmousedown: () => this.choose(id) },
        label,
      ),
    );
    this.input.setAttribute("aria-expanded", options.length > 0);
    refill(this.list, options);
  }

  press(event) {
    const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (move) this.highlight(this.index + move);
    else if (event.key === "Escape") this.close();
    else if (event.key !== "Enter") return;
    else if (this.isTyping) this.choose(this.matches[this.index]?.[0] ?? (this.input.value.trim() || null));
    event.preventDefault();
  }

  choose(track) {
    this.close();
    this.act("follow", track);
  }

  close() {
    [this.matches, this.isTyping] = [[], false];
    this.highlight(0);
    this.show(this.followed);
  }
}

/** So that "jose" finds "José". */
function folded(text) {
  return text.trim().toLowerCase().normalize("NFKD").replace(/\p{M}/gu, "");
}

function offer(select, options, keepsChoice = true) {
  const chosen = select.value;
  const made = options.map(({ value, label }) =>
    element("option", { value, selected: keepsChoice && value === chosen }, label),
  );
  refill(select, made);
}
