// Sends a file with the options for reading it, and again whenever the user corrects them.

import { fill, h } from "../lib/dom.js";
import { whileBusy } from "./actions.js";
import { busy, disclosure } from "./layout.js";
import { clearRefusal, showRefusal } from "./question.js";
import { schemaForm } from "./schema-form.js";

/** `send(file, options)` does the request. The other settings are those of `schemaForm`. */
export function readingForm(schema, file, send, { summary = "Reading options", ...settings } = {}) {
  const options = schemaForm(schema, settings);
  const status = h("div");
  const button = h("button", {}, "Read again");
  async function read() {
    clearRefusal(form);
    fill(status, busy(`Reading ${file.name}…`));
    try {
      await send(file, options.read() ?? {});
      fill(status);
    } catch (error) {
      showRefusal(status, form, schema, error);
    }
  }
  function onsubmit(event) {
    event.preventDefault();
    whileBusy(button, read);
  }
  const details = disclosure(summary, options.element, h("div", { class: "row" }, button));
  const form = h("form", { class: "stack", onsubmit }, status, details);
  return form;
}
