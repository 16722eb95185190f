import { h } from "../lib/dom.js";

/** Text with a button that copies it. */
export function snippet(label, text) {
  const code = h("pre", { tabindex: 0, role: "region", "aria-label": label }, text);
  async function copy() {
    try {
      await navigator.clipboard.writeText(text);
    } catch {
      // A page that is served over plain HTTP from another machine has no clipboard API.
      getSelection().selectAllChildren(code);
      if (!document.execCommand("copy")) return;
    }
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 2000);
  }
  const button = h(
    "button",
    { type: "button", class: "small", "aria-live": "polite", onclick: copy },
    "Copy",
  );
  return h(
    "div",
    { class: "snippet" },
    h("div", { class: "row spread" }, h("span", {}, label), button),
    code,
  );
}
