import { h } from "../lib/dom.js";

const zoneInSight = () => document.querySelector(".drop-zone");
const hasFiles = (event) => event.dataTransfer.types.includes("Files");

// The whole window takes the drop. On a near miss the browser would leave the page for the file.
addEventListener("dragover", (event) => {
  if (!hasFiles(event)) return;
  event.preventDefault();
  event.dataTransfer.dropEffect = zoneInSight() ? "copy" : "none";
  zoneInSight()?.classList.add("over");
});
addEventListener("dragleave", () => zoneInSight()?.classList.remove("over"));
addEventListener("drop", (event) => {
  if (!hasFiles(event)) return;
  event.preventDefault();
  zoneInSight()?.classList.remove("over");
  const input = zoneInSight()?.control;
  if (!input) return;
  input.files = event.dataTransfer.files;
  input.dispatchEvent(new Event("change"));
});

/** A label that opens the browser's file chooser. */
export function filePicker(kind, content, onFile) {
  function onchange() {
    const [file] = input.files;
    input.value = ""; // Or choosing the same file again, once it is corrected, would do nothing.
    if (file) onFile(file);
  }
  const input = h("input", { type: "file", class: "unseen", onchange });
  return h("label", { class: kind }, input, content);
}

export function dropZone(title, detail, onFile) {
  const button = h("span", { class: "button primary" }, "Choose a file");
  return filePicker(
    "drop-zone",
    [h("strong", {}, title), h("span", { class: "hint" }, detail), button],
    onFile,
  );
}
