// A prediction that follows the inputs as they are typed.

import { post } from "../lib/api.js";
import { curl } from "../lib/curl.js";
import { fill, h } from "../lib/dom.js";
import { number, parseNumber, percent } from "../lib/format.js";
import { field, grid, select, textBox } from "./fields.js";
import { card, disclosure, failure, tiles, warnings } from "./layout.js";
import { snippet } from "./snippet.js";

const MOST_CLASSES = 5;
const LONGEST_SHORT_NAME = 15;
const TYPING_MILLISECONDS = 150;

/** `read` gives null for an empty box, and undefined for one that does not hold a number. */
function inputOf({ name, type, fill: usual, categories, low, high }) {
  if (type === "category") {
    const control = select(
      {},
      categories.map((category) => [category, category]),
      usual,
    );
    return { name, control, element: field(name, control), read: () => control.value };
  }
  const control = textBox({
    value: Number((usual ?? 0).toPrecision(12)),
    placeholder: usual !== null && "missing",
  });
  const range = low !== null && high !== null && `${number(low)} to ${number(high)}`;
  const read = () =>
    control.value.trim() ? (parseNumber(control.value.trim()) ?? undefined) : null;
  return { name, control, element: field(name, control, range), read };
}

function outcome({ targets }, { predictions: [prediction], classes, probabilities }) {
  if (!classes)
    return tiles([prediction].flat().map((value, index) => [targets[index], number(value, 5)]));
  const shares = classes.map((label, index) => [String(label), probabilities[0][index]]);
  const likeliest = shares.toSorted(([, a], [, b]) => b - a).slice(0, MOST_CLASSES);
  const bar = ([label, share]) => [
    h("span", { title: label }, label),
    h("progress", { value: share, "aria-hidden": "true" }),
    h("span", {}, percent(share)),
  ];
  return [
    tiles([[targets[0], String(prediction)]]),
    h("div", { class: "shares" }, likeliest.map(bar)),
  ];
}

export function tryInputsCard(model, signal) {
  const inputs = model.encoding.inputs.map(inputOf);
  const result = h("div", { class: "prediction", role: "status", "aria-label": "Prediction" });
  const remarks = h("div");
  const command = h("div");
  let timer, latest;

  async function predict() {
    const turn = (latest = {});
    try {
      for (const { control, read } of inputs)
        control.ariaInvalid = read() === undefined ? "true" : null;
      const wrong = inputs.find(({ control }) => control.ariaInvalid);
      if (wrong) throw new Error(`${wrong.name} must be a number, such as 1200.5.`);
      const json = {
        model: model.id,
        rows: [Object.fromEntries(inputs.map(({ name, read }) => [name, read()]))],
      };
      const reply = await post("predict", { json, signal });
      if (turn !== latest) return;
      fill(result, outcome(model, reply));
      fill(remarks, warnings(reply.warnings));
      fill(command, snippet("Predict this row", curl("predict", { json })));
    } catch (error) {
      if (turn !== latest) return;
      // An answer to earlier inputs must not pass for an answer to these.
      fill(result, tiles([[model.targets[0], number(null)]]));
      fill(remarks, failure(error));
      fill(command);
    }
  }

  function oninput() {
    clearTimeout(timer);
    timer = setTimeout(predict, TYPING_MILLISECONDS);
  }

  predict();
  const hasLongNames = model.inputs.some((name) => name.length > LONGEST_SHORT_NAME);
  const boxes = h(
    "div",
    { class: hasLongNames ? "inputs roomy" : "inputs", oninput },
    grid(inputs.map(({ element }) => element)),
  );
  return card("Try it", result, boxes, remarks, disclosure("The same with curl", command));
}
