// The lists of datasets, jobs, models and studies.

import { go, view } from "../lib/addresses.js";
import { get, post } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { follow, hasEnded, pause } from "../lib/following.js";
import { duration, moment, number, some, structure, whole, words } from "../lib/format.js";
import { action } from "../parts/actions.js";
import { filePicker } from "../parts/drop-zone.js";
import { badge, card, empty, failure, heading } from "../parts/layout.js";
import { table, tableRow } from "../parts/table.js";

const REFRESH_MILLISECONDS = 1000;
const CREATED = ["Created", (item) => moment(item.created_at), "wide time"];
const STATUS = ["Status", (item) => badge(item.status)];

const isUnderWay = (item) => item.status && !hasEnded(item);
const linkButton = (label, href, kind = "") => h("a", { class: `button ${kind}`, href }, label);

/** A column with the name of each item's dataset, for the newest datasets. */
async function datasetColumn(signal) {
  const { items } = await get("datasets", { query: { limit: 100 }, signal });
  const names = new Map(items.map(({ id, name }) => [id, name]));
  return ["Dataset", (item) => names.get(item.dataset_id) ?? "–"];
}

/** A paged table. The first of `columns` becomes the link to each item. */
async function listing(collection, [[title, name], ...others], whenEmpty, signal) {
  const columns = [
    [title, (item) => h("a", { href: view`${collection}/${item.id}` }, name(item))],
    ...others,
  ];
  let page = await get(collection, { signal });
  if (page.items.length === 0) return whenEmpty;
  const element = table(words(collection), columns, []);
  const rows = new Map();
  const more = action("Show more", async () =>
    add((page = await get(collection, { query: { after: page.next } }))),
  );
  const trouble = h("div");

  function add({ items, next }) {
    for (const item of items)
      rows.set(item.id, element.querySelector("tbody").appendChild(tableRow(columns, item)));
    more.hidden = !next;
  }

  async function refresh() {
    await pause(REFRESH_MILLISECONDS);
    const { items } = await get(collection, { signal });
    for (const item of items) {
      // The link stays, in case it has the focus.
      const [, ...cells] = tableRow(columns, item).cells;
      cells.forEach((cell, index) => rows.get(item.id)?.cells[index + 1].replaceWith(cell));
    }
    return !items.some(isUnderWay);
  }

  add(page);
  if (page.items.some(isUnderWay))
    follow(refresh, (error) => fill(trouble, error && failure(error)), signal);
  return [trouble, h("div", { class: "listing" }, card(null, element, more))];
}

const START = () => linkButton("Start with a table", "#/", "primary");

export async function datasetsView({ signal }) {
  const columns = [
    ["Name", (dataset) => dataset.name ?? "Unnamed dataset"],
    ["Rows", (dataset) => whole(dataset.rows), "number"],
    ["Columns", (dataset) => whole(dataset.columns.length), "number"],
    CREATED,
  ];
  const none = empty(
    "No datasets yet",
    "A table that you upload is kept here, to train on at any time.",
    START(),
  );
  const about = ["Open one to train a model or to compare methods."];
  return [
    heading("Datasets", about, linkButton("Add a table", "#/")),
    await listing("datasets", columns, none, signal),
  ];
}

export async function jobsView({ signal }) {
  const columns = [
    ["Job", (job) => `Training with ${job.optimizer}`],
    await datasetColumn(signal),
    STATUS,
    ["Time", (job) => duration(job.progress?.seconds), "number wide"],
    CREATED,
  ];
  const none = empty("No jobs yet", "Each time you press Train, the job appears here.", START());
  return [
    heading("Jobs", ["Every training run, newest first."]),
    await listing("jobs", columns, none, signal),
  ];
}

export async function modelsView({ signal }) {
  const columns = [
    [
      "Predicts",
      (model) => some(model.targets) + (model.names.length > 0 ? ` (${some(model.names)})` : ""),
    ],
    await datasetColumn(signal),
    ["S", (model) => structure(model.S), "wide"],
    ["Optimizer", (model) => model.optimizer ?? "imported", "wide"],
    ["Test MSE", (model) => number(model.mse_test), "number"],
    CREATED,
  ];
  const trouble = h("div");
  const picker = filePicker("button", "Import a model file", (file) =>
    post("models", { file }).then(
      ({ id }) => go(view`models/${id}`),
      (error) => fill(trouble, failure(error)),
    ),
  );
  const none = empty("No models yet", "Train one from a table, or import a model file.", START());
  const about = ["Open one to predict, inspect or export."];
  return [
    heading("Models", about, picker),
    trouble,
    await listing("models", columns, none, signal),
  ];
}

export async function studiesView({ signal }) {
  const columns = [
    ["Methods", (study) => some(study.candidates, 5)],
    await datasetColumn(signal),
    STATUS,
    [
      "Runs",
      ({ progress }) => `${whole(progress.succeeded)} of ${whole(progress.runs)}`,
      "number wide",
    ],
    CREATED,
  ];
  const how = "Open a dataset and choose “Compare methods”.";
  const none = empty(
    "No studies yet",
    how,
    linkButton("Choose a dataset", "#/datasets", "primary"),
  );
  const about = [
    "A study trains several methods on the same splits, and tests which differences are real.",
  ];
  return [heading("Studies", about), await listing("studies", columns, none, signal)];
}
