// The API key. It lasts as long as the browser's tab.

import { ask } from "../parts/dialog.js";
import { field } from "../parts/fields.js";
import { h } from "./dom.js";

const ITEM = "wexp-api-key";
let asking = null;

export const storedKey = () => sessionStorage.getItem(ITEM);

/** Whether the user gave one. Requests that are refused together share one dialog. */
export function askForKey() {
  asking ??= promptForKey().finally(() => (asking = null));
  return asking;
}

async function promptForKey() {
  const input = h("input", {
    type: "password",
    required: true,
    autocomplete: "current-password",
    // Anything else cannot be sent in a header.
    pattern: "[ -~]+",
    title: "A key has only ASCII characters.",
  });
  const isGiven = await ask("This server needs its API key", "Continue", [
    storedKey() && h("p", { class: "notice error", role: "alert" }, "That key was not accepted."),
    field(
      "API key",
      input,
      "On the server, `wexp key` prints it. It is kept until you close this tab.",
    ),
  ]);
  if (isGiven) sessionStorage.setItem(ITEM, input.value.trim());
  return isGiven;
}
