// An exercise's choices, in a notebook and in a saved page.

/** Call `chosen` with a choice's number when its button is pressed. */
export function onChoice(root, chosen) {
  const buttons = [...root.querySelectorAll(".ge-choice")];
  for (const button of buttons)
    button.addEventListener("click", () => {
      for (const each of buttons) each.setAttribute("aria-pressed", each === button);
      chosen(Number(button.dataset.choice));
    });
}
