// The still picture that a notebook keeps after a widget, for when there is no kernel.

/** In Jupyter's own pages stepper.css hides it. Elsewhere, as in VS Code and Colab, the kernel is asked to cover it. */
export function coverStill(part, model) {
  if (!part.closest(".jp-OutputArea-child, .output_area")) model.send({ action: "cover still" });
}
