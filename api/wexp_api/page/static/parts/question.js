// A refusal that comes down to one open setting, such as the task or the sheet, is put as a question.

import { fill, h } from "../lib/dom.js";
import { words } from "../lib/format.js";
import { field, pointAt, textBox } from "./fields.js";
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

/** Controls that fill in the setting's own `control`, or null if no short answer will do. */
function answers(control, property) {
  const choices = choicesOf(property);
  if (choices) {
    return choices.map((choice) => {
      const label =
        ANSWERS[`${control.name} ${choice}`] ?? `${words(control.name)}: ${nameOf(choice)}`;
      function onclick() {
        control.value = choice;
        control.form.requestSubmit();
      }
      // Not a submit button, or Enter in any box of the form would give the first answer.
      return h("button", { type: "button", onclick }, label);
    });
  }
  if (property.type !== "string") return null;
  const box = textBox({ oninput: () => (control.value = box.value) });
  return [field(words(control.name), box, property.description), h("button", {}, "Continue")];
}

/** Shows in `place` why `form` was refused. An answer given there submits the form again. */
export function showRefusal(place, form, schema, error) {
  const control = form.elements.namedItem(error.field ?? "");
  const property = control?.value === "" && schema.properties[error.field];
  const offered = property && answers(control, resolve(property, schema));
  if (offered) {
    const text = h("p", {}, prose(error.message));
    fill(
      place,
      h(
        "div",
        { class: "notice question", role: "alert" },
        text,
        h("div", { class: "row" }, offered),
      ),
    );
    place.querySelector("input, button").focus();
    return;
  }
  fill(place, failure(error));
  // Beside a control that is far from `place`, or the user would see only one of the two.
  const culprit = pointAt(form, error.field);
  if (culprit?.closest("fieldset")) culprit.closest(".fields").after(place.firstChild);
}

export function clearRefusal(form) {
  for (const notice of form.querySelectorAll("[role=alert]")) notice.remove();
  pointAt(form, null);
}
