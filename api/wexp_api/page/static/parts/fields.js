// Labelled controls.

import { h, newId } from "../lib/dom.js";
import { prose } from "./layout.js";

export function field(label, control, help) {
  control.id = newId();
  const note = help && h("small", { id: newId() }, prose(help));
  if (note) control.setAttribute("aria-describedby", note.id);
  return h("div", { class: "field" }, h("label", { for: control.id }, label), control, note);
}

export function textBox(attributes) {
  const plain = { type: "text", autocomplete: "off", autocapitalize: "off", spellcheck: "false" };
  return h("input", { ...plain, ...attributes });
}

/** `choices` are [value, label]. */
export function select(attributes, choices, chosen) {
  const option = ([value, label]) => h("option", { value, selected: value === chosen }, label);
  return h("select", attributes, choices.map(option));
}

export const grid = (...fields) => h("div", { class: "fields" }, fields);

export function group(title, ...content) {
  return h("fieldset", {}, h("legend", {}, title), h("div", { class: "stack" }, content));
}

export function isChanged(control) {
  if (control.name.startsWith("then.")) return true; // A further stage is itself a change.
  return control.options
    ? !control.selectedOptions[0].defaultSelected
    : control.value !== control.defaultValue;
}

/** Opens every disclosure in `within`, itself included, that hides one of the controls. */
export function uncover(within, controls) {
  for (const details of [within, ...within.querySelectorAll("details")]) {
    if (details.matches("details") && controls.some((control) => details.contains(control)))
      details.open = true;
  }
}

/** Marks, uncovers and focuses the control that a refusal is about. Controls are named as in the API. */
export function pointAt(form, name) {
  const controls = [...form.querySelectorAll("[name]")];
  for (const control of controls) control.ariaInvalid = null;
  const culprit = controls.find((control) => `${name}.`.startsWith(`${control.name}.`));
  if (!culprit) return null;
  uncover(form, [culprit]);
  culprit.ariaInvalid = "true";
  culprit.addEventListener("input", () => (culprit.ariaInvalid = null), { once: true });
  culprit.focus();
  return culprit;
}
