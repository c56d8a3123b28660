// The Explorer's time bar: events over time, and the window that is chosen on it.

import { button, element, refill } from "./dom.js";

const GRIP = 6; // Pixels.
const FRAME = 120; // Milliseconds between the windows of a play.

/** The labels under something that is as wide as this axis. */
export function tickLabels({ start, width, bins, ticks }) {
  const shares = ticks.map(([time, words]) => [(time - start) / width / bins, words]);
  const label = ([share, words]) => element("span", { style: `left: ${100 * share}%` }, words);
  return element("div.ge-times", null, shares.filter(([share]) => share < 0.92).map(label));
}

export class TimeBar {
  constructor({ axis, counts }, act) {
    Object.assign(this, { axis, act, most: Math.max(...counts, 1), span: null });
    this.play = button(".ge-play", {}, () => (this.isPlaying ? this.pause() : this.start()), "Play");
    const chart = (kind, ...paths) =>
      element(`svg.${kind}`, { viewBox: `0 0 ${axis.bins} 1`, preserveAspectRatio: "none" }, paths);
    [this.meeting, this.faint, this.sent] = [element("path"), element("path"), element("path")];
    this.chosen = chart("ge-chosen", this.meeting);
    this.brush = element("div.ge-brush");
    this.when = element("span.ge-when");
    this.bar = element(
      "div.ge-events",
      {
        role: "slider",
        tabindex: 0,
        "aria-label": "Time window",
        title: "Drag to choose a window. Arrows move it, Shift and arrows resize it, and Escape clears it.",
        onpointerdown: (event) => this.grab(event),
        onpointermove: (event) => this.drag(event),
        onpointerup: (event) => this.release(event),
        onkeydown: (event) => this.press(event) && event.preventDefault(),
      },
      this.brush,
      chart("ge-all", element("path", { d: bars(counts, this.most) })),
      chart("ge-meeting", this.faint),
      this.chosen,
      chart("ge-outputs", this.sent),
    );
    this.box = element("div.ge-timeline", null, this.when, this.bar, tickLabels(axis));
  }

  get isMoving() {
    return Boolean(this.isPlaying || this.grip);
  }

  show(shown, isSettled) {
    const { start, width } = this.axis;
    for (const path of [this.meeting, this.faint]) path.setAttribute("d", bars(shown.counts, this.most));
    this.sentCounts = shown.sent;
    this.box.classList.toggle("ge-has-outputs", Boolean(shown.sent));
    if (shown.sent) this.sent.setAttribute("d", bars(shown.sent, Math.max(...shown.sent, 1), 0.4));
    const clear = shown.window && button(".ge-link", { "data-id": "all" }, () => this.clear(), "Show all");
    refill(this.when, shown.when, clear);
    this.bar.setAttribute("aria-valuetext", shown.when);
    if (isSettled && !this.grip) this.paint(shown.window?.map((time) => (time - start) / width) ?? null);
    clearTimeout(this.timer);
    if (this.isPlaying) this.timer = setTimeout(() => this.advance(), this.advancedAt + FRAME - performance.now());
  }

  /** A span is two numbers of bins. */
  paint(span) {
    this.span = span;
    const [from, to] = (span ?? [0, this.axis.bins]).map((bin) => 100 * Math.min(Math.max(bin / this.axis.bins, 0), 1));
    this.brush.style.cssText = span ? `left: ${from}%; width: ${to - from}%` : "display: none";
    this.chosen.style.clipPath = `inset(0 ${100 - to}% 0 ${from}%)`;
  }

  choose(span) {
    if (String(span) === String(this.span)) return;
    this.paint(span);
    this.act("window", span?.map((bin) => Math.round(this.axis.start + bin * this.axis.width)) ?? null);
  }

  clear() {
    this.pause();
    this.choose(null);
  }

  moved([from, to], by) {
    const step = Math.min(Math.max(by, Math.min(-from, 0)), Math.max(this.axis.bins - to, 0));
    return [from + step, to + step];
  }

  binAt({ clientX }) {
    const { left, width } = this.bar.getBoundingClientRect();
    return Math.min(Math.max((clientX - left) / width, 0), 1) * this.axis.bins;
  }

  /** A drag moves the window, moves one of its ends, or makes a new one. */
  gripAt(event) {
    const [at, reach] = [this.binAt(event), (GRIP * this.axis.bins) / this.bar.clientWidth];
    const end = this.span?.findIndex((bin) => Math.abs(bin - at) <= reach) ?? -1;
    if (end >= 0) return { cursor: "ew-resize", fixed: this.span[1 - end] };
    if (this.span && this.span[0] < at && at < this.span[1]) return { cursor: "grab", from: at, span: this.span };
    return { cursor: "crosshair", fixed: Math.round(at) };
  }

  grab(event) {
    if (event.button) return;
    this.pause();
    this.bar.setPointerCapture(event.pointerId);
    this.grip = { ...this.gripAt(event), x: event.clientX };
  }

  drag(event) {
    const { grip } = this;
    this.bar.style.cursor = (grip ?? this.gripAt(event)).cursor;
    if (!grip || (!grip.hasMoved && Math.abs(event.clientX - grip.x) < 3)) return;
    grip.hasMoved = true;
    const at = this.binAt(event);
    const ends = [grip.fixed, Math.round(at)].sort((a, b) => a - b);
    if (grip.span) this.choose(this.moved(grip.span, Math.round(at - grip.from)));
    else if (ends[0] < ends[1]) this.choose(ends);
  }

  /** A click opens the output that is there, or else clears the window. */
  release(event) {
    const { grip } = this;
    this.grip = null;
    if (!grip) return;
    const [at, reach] = [this.binAt(event), (GRIP * this.axis.bins) / this.bar.clientWidth + 0.5];
    const isOnOutput = this.sentCounts?.some((count, bin) => count && Math.abs(bin + 0.5 - at) <= reach);
    const isLow = event.clientY >= this.sent.parentNode.getBoundingClientRect().top - 2;
    if (grip.hasMoved) this.act("details");
    else if (isOnOutput && isLow) this.act("output", Math.round(this.axis.start + at * this.axis.width));
    else if (grip.cursor === "crosshair") this.clear();
  }

  press({ key, shiftKey }) {
    const direction = { ArrowRight: 1, ArrowLeft: -1 }[key];
    if (direction) this.pause();
    if (direction && !this.span) this.choose(this.firstSpan());
    else if (direction && shiftKey) {
      const [from, to] = this.span;
      this.choose([from, Math.min(Math.max(to + direction * this.stride(), from + 1), this.axis.bins)]);
    } else if (direction) this.choose(this.moved(this.span, direction * this.stride()));
    else if (key === "Escape") this.clear();
    else if (key === " ") this.play.click();
    else return false;
    return true;
  }

  firstSpan() {
    return [0, Math.ceil(this.axis.bins / 20)];
  }

  stride() {
    return Math.max(Math.round((this.span[1] - this.span[0]) / 12), 1);
  }

  start() {
    this.isPlaying = true;
    this.play.textContent = "Pause";
    this.advancedAt = performance.now();
    const isAtEnd = this.span && this.span[1] >= this.axis.bins;
    if (!this.span || (isAtEnd && this.span[0] <= 0)) this.choose(this.firstSpan());
    else if (isAtEnd) this.choose([0, this.span[1] - this.span[0]]);
    else this.advance();
  }

  // Each step waits for the last one's picture, so that a slow kernel builds up no queue.
  advance() {
    this.advancedAt = performance.now();
    if (!this.span || this.span[1] >= this.axis.bins) this.pause();
    else this.choose(this.moved(this.span, Math.min(this.stride(), this.span[1] - this.span[0])));
  }

  pause() {
    const wasPlaying = this.isPlaying;
    this.isPlaying = false;
    this.play.textContent = "Play";
    clearTimeout(this.timer);
    if (wasPlaying) this.act("details");
  }
}

/** Even one event shows. */
function bars(counts, most, least = 0.04) {
  const bar = (count, bin) => (count ? `M${bin} 1v-${Math.max(count / most, least).toFixed(3)}h1V1z` : "");
  return counts.map(bar).join("");
}
