// Buttons that wait for the server.

import { redirect } from "../lib/addresses.js";
import { request } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { ask } from "./dialog.js";
import { failure } from "./layout.js";

/** Does `work` unless the button is already busy. Disabling it would drop the keyboard's focus. */
export async function whileBusy(button, work) {
  if (button.ariaDisabled) return;
  button.ariaDisabled = "true";
  try {
    await work();
  } finally {
    button.ariaDisabled = null;
  }
}

/** A button whose failure is shown under the row or table that it stands in. */
export function action(label, work, attributes = {}) {
  let notice = null;
  async function onclick() {
    notice?.remove();
    try {
      await whileBusy(button, work);
    } catch (error) {
      notice = failure(error);
      (button.closest(".heading, .scroller") ?? button.parentElement).after(notice);
    }
  }
  const button = h("button", { type: "button", onclick, ...attributes }, label);
  return button;
}

/** Deletes the resource at `path` once the user has agreed, and goes to its list. */
export function deleteButton(noun, path, consequence) {
  return action("Delete", async () => {
    if (!(await ask(`Delete this ${noun}?`, "Delete", h("p", {}, consequence), "danger"))) return;
    await request("DELETE", path);
    redirect(`#/${path.split("/")[0]}`);
  });
}
