// A refusal that comes down to a choice between a few values is put to the user as buttons.

import { h } from "../lib/dom.js";
import { words } from "../lib/format.js";
import { pointAt } from "./fields.js";
import { failure, prose } from "./layout.js";
import { choicesOf, nameOf, resolve } from "./schema-form.js";

const ANSWERS = {
  "task regression": "Amounts (regression)",
  "task classification": "Classes (classification)",
  "transpose true": "Each sample is a column",
  "transpose false": "Each sample is a row",
  "decimal .": "The decimal mark is a point",
  "decimal ,": "The decimal mark is a comma",
};

/** Shows in `place` why `form` was refused. A choice made there is filled in and submitted. */
export function showRefusal(place, form, schema, error) {
  const control = form.elements.namedItem(error.field ?? "");
  const property = control?.value === "" && schema.properties[error.field];
  const choices = property && choicesOf(resolve(property, schema));
  if (!choices) {
    place.replaceChildren(failure(error));
    // Beside a control that is far from `place`, or the user would see only one of the two.
    const culprit = pointAt(form, error.field);
    if (culprit?.closest("fieldset")) culprit.closest(".fields").after(place.firstChild);
    return;
  }
  const buttons = choices.map((choice) => {
    function onclick() {
      control.value = choice;
      form.requestSubmit();
    }
    const label = ANSWERS[`${error.field} ${choice}`] ?? `${words(error.field)}: ${nameOf(choice)}`;
    return h("button", { type: "button", onclick }, label);
  });
  const text = h("p", {}, prose(error.message));
  place.replaceChildren(
    h(
      "div",
      { class: "notice question", role: "alert" },
      text,
      h("div", { class: "row" }, buttons),
    ),
  );
  buttons[0].focus();
}

export function clearRefusal(form) {
  for (const notice of form.querySelectorAll("[role=alert]")) notice.remove();
  pointAt(form, null);
}
