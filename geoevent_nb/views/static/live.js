// A live run's widget, from the Stepper's parts.

import { button, element, refill } from "./dom.js";
import { drawLabels } from "./labels.js";
import { table } from "./panel.js";
import { coverStill } from "./still.js";

export default {
  render({ model, el }) {
    const act = (action, value) => model.send({ action, value });
    const start = button(
      ".ge-start.ge-primary",
      { title: "Start, with the caches as they are" },
      () => act("start"),
      "Start",
    );
    const stop = button(".ge-stop", { title: "Stop, and keep the caches" }, () => act("stop"), "Stop");
    const [totals, labels, panel, outputs] = ["totals", "labels", "panel", "outputs"].map((kind) =>
      element(`div.ge-${kind}`),
    );
    const problem = element("div.ge-problem", { role: "alert" });
    el.classList.add("ge-parts");
    refill(
      el,
      element("div.ge-bar", null, start, stop, totals),
      element("div.ge-overlay", null, labels),
      panel,
      outputs,
      problem,
    );

    const show = () => {
      const moment = JSON.parse(model.get("moment"));
      refill(problem, moment.problem);
      if (!moment.map) return;
      [start.disabled, stop.disabled] = [moment.isRunning, !moment.isRunning];
      refill(totals, element("b", null, moment.isRunning ? "Running" : "Stopped"), ` · ${moment.totals}`);
      drawLabels(
        labels,
        [labels.clientWidth, labels.clientHeight],
        moment.map,
        JSON.parse(model.get("fences")),
        JSON.parse(model.get("setup")).symbols,
      );
      const nodes = moment.nodes.map(([name, counts, caption]) =>
        element(
          "div.ge-node",
          { title: caption },
          element("b", null, element("span", null, name)),
          element("small", null, counts),
        ),
      );
      const health = moment.health.map(({ mark, name, words }) =>
        element(
          `p.ge-mark.ge-${mark}`,
          null,
          element("i"),
          element("span", null, element("b", null, name), " ", words),
        ),
      );
      refill(panel, element("div.ge-nodes", null, nodes), element("div.ge-health", null, health));
      const tables = moment.outputs.map((output) => [
        element("p", null, element("b", null, output.name), output.rows.length ? ": the latest rows" : ": no rows yet"),
        table(output),
      ]);
      refill(outputs, tables);
    };
    const resizing = new ResizeObserver(() => {
      if (el.isConnected) coverStill(el, model);
      show();
    });
    resizing.observe(labels);
    model.on("change:moment", show);
    show();
    return () => {
      model.off("change:moment", show);
      resizing.disconnect();
    };
  },
};
