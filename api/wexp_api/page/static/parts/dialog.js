import { h, newId } from "../lib/dom.js";

/** A modal form. Resolves to whether it was submitted. */
export function ask(title, verb, content, kind = "primary") {
  const id = newId();
  const dialog = h("dialog", { "aria-labelledby": id });
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const accept = h("button", { class: kind, value: "yes" }, verb);
  const buttons = h("div", { class: "row end" }, cancel, accept);
  dialog.append(
    h("form", { method: "dialog", class: "stack" }, h("h2", { id }, title), content, buttons),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    });
  });
}
