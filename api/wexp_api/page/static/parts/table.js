import { h } from "../lib/dom.js";

/** A table too wide or tall for its place scrolls there, by keyboard too. */
export function scroller(label, ...content) {
  return h("div", { class: "scroller", role: "region", "aria-label": label, tabindex: 0 }, content);
}

export function tableRow(columns, item, index) {
  const cell = ([, show, kind], position) =>
    h(position ? "td" : "th", { class: kind, scope: !position && "row" }, show(item, index));
  return h("tr", {}, columns.map(cell));
}

/** A column is [title, (item, index) => content, class]. The first one names the rows. */
export function table(label, columns, items) {
  const titles = columns.map(([title, , kind]) => h("th", { class: kind, scope: "col" }, title));
  const rows = items.map((item, index) => tableRow(columns, item, index));
  return scroller(label, h("table", {}, h("thead", {}, h("tr", {}, titles)), h("tbody", {}, rows)));
}
