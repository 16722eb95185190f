// A dataset, with the form that starts a job or a study on it.

import { go, path, redirect, view } from "../lib/addresses.js";
import { get, getCatalog, getOptimizers, post } from "../lib/api.js";
import { curl } from "../lib/curl.js";
import { fill, h } from "../lib/dom.js";
import { count, moment, words } from "../lib/format.js";
import { markUsed, upload, uploadOf } from "../lib/uploads.js";
import { deleteButton, whileBusy } from "../parts/actions.js";
import { columnChooser } from "../parts/columns.js";
import { filePicker } from "../parts/drop-zone.js";
import { field, isChanged, select, uncover } from "../parts/fields.js";
import { card, disclosure, failure, heading, hint, tabs, warnings } from "../parts/layout.js";
import { clearRefusal, showRefusal } from "../parts/question.js";
import { readingForm } from "../parts/reading-form.js";
import { readAll, resolve } from "../parts/schema-form.js";
import { jobSettings } from "../parts/settings-form.js";
import { snippet } from "../parts/snippet.js";
import { candidatesForm, studySettings } from "../parts/study-form.js";
import { expectModelOf } from "./job.js";

// The controls of the latest dataset, so that its settings are still there on the way back.
let draft = null;

function newDraft(dataset, optimizers, catalog) {
  const tasks = resolve(optimizers.spec.properties.task, optimizers.spec).enum;
  const task = select({ name: "task" }, [
    ["", "Automatic"],
    ...tasks.map((name) => [name, words(name)]),
  ]);
  return {
    id: dataset.id,
    columns: columnChooser(dataset),
    task: { element: task, read: () => task.value && { task: task.value } },
    job: jobSettings(optimizers),
    candidates: candidatesForm(optimizers),
    study: studySettings(optimizers, catalog.study),
  };
}

function submissionForm(
  { id, columns, task },
  { collection, verb, lead, settings },
  schema,
  signal,
) {
  const body = () => ({ dataset: id, ...readAll([columns, task, lead, settings].filter(Boolean)) });
  const button = h("button", { class: "primary" }, verb);
  const status = h("div");
  const command = h("div");
  const equivalent = disclosure("The same with curl", command);

  async function submit() {
    clearRefusal(form);
    try {
      const made = await post(collection, { json: body() });
      markUsed(id);
      expectModelOf(made.id);
      if (!signal.aborted) go(view`${collection}/${made.id}`);
    } catch (error) {
      showRefusal(status, form, schema, error);
    }
  }

  function onsubmit(event) {
    event.preventDefault();
    whileBusy(button, submit);
  }

  function showCommand() {
    if (!equivalent.open) return;
    try {
      const text = curl(collection, { query: { wait: 60 }, json: body() });
      if (command.querySelector("pre")?.textContent !== text) fill(command, snippet(verb, text));
    } catch (error) {
      fill(command, failure(error));
    }
  }

  equivalent.addEventListener("toggle", showCommand);
  // On the document, since roles are chosen outside the form and stages are added by a click.
  for (const type of ["input", "change", "click"])
    document.addEventListener(type, showCommand, { signal });
  signal.addEventListener("abort", () => clearRefusal(form));
  const choices = h(
    "div",
    { class: "launch" },
    field("Column to predict", columns.picker),
    field("Task", task.element),
    button,
  );
  const optional = disclosure("Settings (optional)", settings.element);
  // What was set on an earlier visit still applies, so it must not be out of sight.
  uncover(optional, [...optional.querySelectorAll("[name]")].filter(isChanged));
  const more = h("div", { class: "folds" }, optional, equivalent);
  const form = h("form", { class: "card stack", onsubmit }, lead?.element, choices, status, more);
  return form;
}

function describeReading({
  format,
  sheet,
  variable,
  separator,
  decimal,
  encoding,
  header,
  transpose,
}) {
  return [
    format === "csv" ? "text" : format,
    sheet && `sheet “${sheet}”`,
    variable && `variable ${variable}`,
    encoding,
    separator &&
      `separated by ${separator.length > 1 ? separator : `“${separator.replace("\t", "tab")}”`}`,
    decimal === "," && "decimal comma",
    transpose && "samples in columns",
    header ? "with a header" : "without a header",
  ]
    .filter(Boolean)
    .join(", ");
}

/** The server keeps the table and not the file, so after a reload the file must be chosen again. */
function rereading(dataset, schema, signal) {
  const summary = "Correct how it was read";
  async function send(file, options) {
    const { id } = await upload(file, options, dataset.id);
    if (!signal.aborted) redirect(view`datasets/${id}`);
  }
  const formFor = (file, values) =>
    readingForm(schema, file, send, { summary, values, defaults: dataset.reading });
  const known = uploadOf(dataset.id);
  if (known) return formFor(known.file, known.options);
  const picker = filePicker("button", "Choose the file", (file) => {
    const form = formFor(file);
    fallback.replaceWith(form);
    form.querySelector("details").open = true;
    form.querySelector("summary").focus();
  });
  const why = hint(
    "The server keeps the table, not the file. Choose the file again to read it another way.",
  );
  const fallback = disclosure(summary, why, h("div", { class: "row" }, picker));
  return fallback;
}

export async function datasetView({ id, tab, signal }) {
  const address = path`datasets/${id}`;
  const [dataset, optimizers, catalog] = await Promise.all([
    get(address, { signal }),
    getOptimizers(),
    getCatalog(),
  ]);
  if (draft?.id !== dataset.id) draft = newDraft(dataset, optimizers, catalog);
  const [train, compare] = [view`datasets/${id}`, view`datasets/${id}/compare`];
  const kind = tab
    ? { collection: "studies", verb: "Compare", lead: draft.candidates, settings: draft.study }
    : { collection: "jobs", verb: "Train", settings: draft.job };
  const isFile = dataset.reading.format !== "memory";
  return [
    heading(
      dataset.name ?? "Unnamed dataset",
      [
        count(dataset.rows, "row"),
        count(dataset.columns.length, "column"),
        moment(dataset.created_at),
      ],
      deleteButton(
        "dataset",
        address,
        "Its models keep predicting, but lose the figures that need its rows.",
      ),
    ),
    tabs(
      [
        ["Train a model", train],
        ["Compare methods", compare],
      ],
      tab ? compare : train,
    ),
    warnings(dataset.warnings),
    submissionForm(draft, kind, optimizers.spec, signal),
    card(
      "First rows",
      hint(
        isFile && `Read as ${describeReading(dataset.reading)}. `,
        "Use a column’s menu to ignore it or to make it another target.",
      ),
      draft.columns.preview,
      isFile && rereading(dataset, catalog.reading, signal),
    ),
  ];
}
