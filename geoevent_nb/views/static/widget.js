// The renderer as a notebook widget. The kernel answers each action with a moment.

import { StepperView } from "./stepper.js";
import { coverStill } from "./still.js";

const AFTER_PAINT = 20; // Milliseconds, for the map to follow.
const PATIENCE = 4000; // Milliseconds.
const SILENT = "Python has not answered. If its kernel is busy, wait. If it has stopped, run this cell again.";

export default {
  render({ model, el }) {
    let isSeeking = false;
    let wanted = null;
    let wantsPaint = true; // The kernel gets on with lint, or with the next step, once this one is painted.
    let waiting = null;
    const act = (action, value) => {
      if (action === "size") window.dispatchEvent(new Event("resize")); // Leaflet measures itself only then.
      else waiting ??= setTimeout(() => renderer.complain(SILENT), PATIENCE);
      // A drag along the time bar sends only its latest place.
      if (action === "seek" && isSeeking) wanted = value;
      else send({ action, value });
      isSeeking ||= action === "seek";
      wantsPaint ||= ["step", "play", "turn", "fix"].includes(action);
    };
    const send = (message) => {
      try {
        model.send(message);
      } catch {
        renderer.complain(SILENT); // A kernel that is dead refuses at once.
      }
    };
    const renderer = new StepperView(el, act);
    const attached = new ResizeObserver(() => {
      const frame = el.closest(".ge-stepper");
      if (!frame) return;
      attached.disconnect();
      renderer.listenIn(frame);
      coverStill(frame, model);
    });
    attached.observe(renderer.controls.bar);
    let version = null;
    const show = () => {
      const moment = JSON.parse(model.get("moment"));
      clearTimeout(waiting);
      waiting = null;
      if (moment.version !== version) {
        version = moment.version;
        renderer.fences = JSON.parse(model.get("fences"));
        renderer.configure(JSON.parse(model.get("setup")));
      }
      renderer.show(moment);
      if (wantsPaint) requestAnimationFrame(() => setTimeout(() => send({ action: "painted" }), AFTER_PAINT));
      wantsPaint = false;
      const next = wanted;
      [isSeeking, wanted] = [false, null];
      if (next != null) act("seek", next);
    };
    model.on("change:moment", show);
    show();
    return () => {
      model.off("change:moment", show);
      clearTimeout(waiting);
      attached.disconnect();
      renderer.close();
    };
  },
};
