import { go, view } from "../lib/addresses.js";
import { getBlob, getCatalog, getOptimizers } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { upload } from "../lib/uploads.js";
import { action } from "../parts/actions.js";
import { dropZone } from "../parts/drop-zone.js";
import { card } from "../parts/layout.js";
import { readingForm } from "../parts/reading-form.js";

export async function startView({ signal }) {
  // The second call has the key asked for now, and not after a long upload.
  const [{ examples, reading }] = await Promise.all([getCatalog(), getOptimizers()]);
  const progress = h("div");

  async function open(file, options) {
    const { id } = await upload(file, options);
    if (!signal.aborted) go(view`datasets/${id}`);
  }

  function choose(file) {
    const form = readingForm(reading, file, open);
    fill(progress, card(file.name, form));
    form.requestSubmit();
  }

  function example({ file, title, summary, credit }) {
    const content = [h("strong", {}, title), h("span", {}, summary), h("small", {}, credit)];
    const work = async () => open(new File([await getBlob(`static/examples/${file}`)], file), {});
    return action(content, work, { class: "card example" });
  }

  return h(
    "div",
    { class: "start" },
    h(
      "header",
      {},
      h("h1", { tabindex: -1 }, "From a table to a neural network"),
      h(
        "p",
        {},
        "Bring a spreadsheet, choose the column to predict, and get a small model that you can inspect, call and export.",
      ),
    ),
    dropZone("Drop a table here", "Excel, CSV or other text, Parquet, MAT or JSON", choose),
    progress,
    h(
      "section",
      { class: "stack" },
      h("h2", {}, "Or try an example"),
      h("div", { class: "examples" }, examples.map(example)),
    ),
  );
}
