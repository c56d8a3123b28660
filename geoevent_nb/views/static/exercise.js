// An exercise as a notebook widget. The kernel answers a choice with a verdict, and puts a Stepper below it.

import { onChoice } from "./choices.js";
import { element } from "./dom.js";

const PATIENCE = 30_000; // Milliseconds.
const SILENT = "Python has not answered. If its kernel is busy, wait. If it has stopped, run this cell again.";

export default {
  render({ model, el }) {
    const [asked, result] = [element("div"), element("div.ge-result")];
    let waiting = null;
    const show = () => {
      clearTimeout(waiting);
      result.innerHTML = model.get("result");
    };
    asked.innerHTML = model.get("question");
    onChoice(asked, (choice) => {
      result.replaceChildren(element("p", null, "Replaying…"));
      clearTimeout(waiting);
      waiting = setTimeout(() => result.replaceChildren(element("p", null, SILENT)), PATIENCE);
      model.send({ choice });
    });
    el.append(asked, result);
    model.on("change:answers", show);
    show();
    return () => {
      model.off("change:answers", show);
      clearTimeout(waiting);
    };
  },
};
