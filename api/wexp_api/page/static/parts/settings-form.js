// The optional settings of a job, from GET /optimizers.

import { fill, h } from "../lib/dom.js";
import { words } from "../lib/format.js";
import { field, grid, group, select } from "./fields.js";
import { disclosure, hint, prose } from "./layout.js";
import { compact, nestedForm, readAll, resolve, schemaForm } from "./schema-form.js";

const ASKED_ELSEWHERE = ["targets", "inputs", "ignore", "categorical", "task"];
const OF_STAGES = ["optimizer", "hyperparameters", "stop", "then"];

/** One optimizer, its hyperparameters and when it stops. */
function stageForm({ items, spec }, schema, prefix) {
  const { enum: names, default: usual } = schema.properties.optimizer;
  const choices = names.map((name) => [name, name]);
  const choice = select({ name: `${prefix}optimizer`, onchange: show }, choices, usual ?? "lm");
  const stop = nestedForm(schema, "stop", { root: spec, prefix });
  const details = h("div", { class: "stack" });
  let own;
  function show() {
    const { description, hyperparameters } = items.find(({ name }) => name === choice.value);
    own = schemaForm(hyperparameters, { prefix: `${prefix}hyperparameters.` });
    fill(details, hint(prose(description)), own.element);
  }
  show();
  const optimizer = () => (choice.value === usual ? undefined : choice.value);
  return {
    element: [grid(field("Optimizer", choice)), details, disclosure("When to stop", stop.element)],
    read: () => ({
      ...compact([
        ["optimizer", optimizer()],
        ["hyperparameters", own.read()],
      ]),
      ...stop.read(),
    }),
  };
}

/** `then`: the stages after the first. */
function laterStages(optimizers) {
  const { items, description } = optimizers.spec.properties.then;
  const stages = [];
  const list = h("div", { class: "stack" });
  const add = h("button", { type: "button", class: "small", onclick: push }, "Add a stage");
  const remove = h(
    "button",
    { type: "button", class: "small", hidden: true, onclick: pop },
    "Remove the last",
  );
  function push() {
    const stage = stageForm(optimizers, resolve(items, optimizers.spec), `then.${stages.length}.`);
    stages.push(stage);
    list.append(group(`Stage ${stages.length + 1}`, stage.element));
    list.lastChild.querySelector("select").focus();
    remove.hidden = false;
  }
  function pop() {
    stages.pop();
    list.lastChild.remove();
    remove.hidden = stages.length === 0;
    if (remove.hidden) add.focus();
  }
  return {
    element: disclosure(
      "Further stages",
      hint(description),
      list,
      h("div", { class: "row" }, add, remove),
    ),
    read: () => stages.length > 0 && { then: stages.map((stage) => stage.read()) },
  };
}

/** Everything that is not about columns or stages, so a new setting appears here by itself. */
function otherForms(spec) {
  const names = Object.keys(spec.properties).filter(
    (name) => ![...ASKED_ELSEWHERE, ...OF_STAGES].includes(name),
  );
  const isNested = (name) => resolve(spec.properties[name], spec).properties;
  const nested = names.filter(isNested).map((name) => {
    const form = nestedForm(spec, name);
    return { ...form, element: disclosure(words(name), form.element) };
  });
  return [schemaForm(spec, { names: names.filter((name) => !isNested(name)) }), ...nested];
}

function joined(forms) {
  return { element: forms.map((form) => form.element), read: () => readAll(forms) };
}

export function jobSettings(optimizers) {
  const method = joined([stageForm(optimizers, optimizers.spec, ""), laterStages(optimizers)]);
  const rest = joined(otherForms(optimizers.spec));
  return {
    element: [group("Method", method.element), group("Structure and training", rest.element)],
    read: () => readAll([method, rest]),
  };
}

/** What the candidates of a study have in common. */
export function sharedSettings({ spec }) {
  const stop = nestedForm(spec, "stop");
  return joined([
    ...otherForms(spec),
    { ...stop, element: disclosure("When to stop", stop.element) },
  ]);
}
