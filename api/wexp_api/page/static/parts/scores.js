// A model's metrics.

import { count, number, percent, words } from "../lib/format.js";
import { card, disclosure, hint, tiles } from "./layout.js";
import { table } from "./table.js";

const PARTS = ["train", "validation", "test", "all"];
const MOST_TILES = 3;

const r2 = (value) => (value == null || value < -1000 ? number(value) : value.toFixed(4));
const f1 = (value) => value?.toFixed(3) ?? number(null);
const OF_A_TARGET = [
  ["R²", "r2", r2],
  ["RMSE", "rmse", number],
  ["MAE", "mae", number],
  ["MAPE", "mape", percent],
];

/** Each is [label, scores => text]. The first few are the headline. */
function measuresOf({ classes, targets }) {
  const mse = ["MSE", (scores) => number(scores.mse)];
  if (classes)
    return [
      ["Accuracy", (scores) => percent(scores.accuracy)],
      ["F1", (scores) => f1(scores.f1)],
      mse,
    ];
  const byTarget = OF_A_TARGET.flatMap(([label, key, show]) =>
    targets.map((target) => [
      targets.length > 1 ? `${label} of ${target}` : label,
      (scores) => show(scores[key][target]),
    ]),
  );
  return [...byTarget, mse];
}

function scoreTable(label, metrics, measures) {
  const parts = PARTS.filter((part) => metrics[part]);
  const columns = parts.map((part) => [words(part), ([, show]) => show(metrics[part]), "number"]);
  return table(label, [["Measure", ([name]) => name], ...columns], measures);
}

export function scoresCard(model) {
  const { metrics, classes, targets } = model;
  if (!metrics) return null; // It was imported.
  const measures = measuresOf(model);
  const headline = measures.slice(
    0,
    targets.length > 1 ? Math.min(targets.length, MOST_TILES) : MOST_TILES,
  );
  const rows = ["Rows", (scores) => number(scores.rows)];
  const byClass = classes?.map((name, index) => [
    String(name),
    (scores) => f1(scores.f1_per_class[index]),
  ]);
  return card(
    "Scores",
    tiles(headline.map(([label, show]) => [label, show(metrics.test ?? metrics.train)])),
    metrics.test
      ? hint(`On ${count(metrics.test.rows, "test row")} that training never saw.`)
      : hint("On the training rows. None were held out, so new rows may do worse."),
    scoreTable("Scores by part", metrics, [...measures, rows]),
    byClass && disclosure("F1 of each class", scoreTable("F1 of each class", metrics, byClass)),
  );
}
