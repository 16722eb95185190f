// A dataset's first rows, and the part that each column plays.

import { Problem } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { count, some, whole } from "../lib/format.js";
import { field, select, textBox } from "./fields.js";
import { hint } from "./layout.js";
import { compact } from "./schema-form.js";
import { scroller } from "./table.js";

const ROLES = [
  ["input", "Input"],
  ["categorical", "Categories"],
  ["targets", "Target"],
  ["ignore", "Ignore"],
];
const MOST_COLUMNS_IN_SIGHT = 60;
const MOST_COLUMNS_WITHOUT_SEARCH = 15;

function cellText(value) {
  // A workbook's 0.1 + 0.2 should not fill its column with seventeen digits.
  return typeof value === "number" && !Number.isInteger(value)
    ? Number(value.toPrecision(10))
    : value;
}

/** `{picker, preview, read}`: a menu for the usual single target, and the table with every role. */
export function columnChooser({ columns, rows: rowCount, preview: rows }) {
  // Training leaves out dates and empty columns, so they are not offered as inputs.
  const canBeInput = columns.map(({ type, missing }) => type !== "date" && missing < rowCount);
  const usualRole = (index) => (canBeInput[index] ? "input" : "ignore");
  const roles = [...columns.keys()].map(usualRole);
  roles[columns.length - 1] = "targets";
  const namesOf = (role) =>
    columns.filter((_, index) => roles[index] === role).map(({ name }) => name);
  const several = h("option", { value: "", hidden: true });
  const picker = select(
    { name: "targets", onchange: pick },
    columns.map(({ name }, index) => [index, name]),
  );
  picker.append(several);
  const search = textBox({ type: "search", oninput: draw });
  const table = h("table", { class: "preview" });
  const note = hint();

  function pick() {
    roles.forEach((role, index) => (roles[index] = role === "targets" ? usualRole(index) : role));
    roles[picker.value] = "targets";
    draw();
  }

  function showRoles() {
    const targets = namesOf("targets");
    several.textContent = some(targets) || "Choose a column";
    picker.value = targets.length === 1 ? roles.indexOf("targets") : "";
    for (const cell of table.querySelectorAll("[data-column]"))
      cell.dataset.role = roles[cell.dataset.column];
  }

  function title(index) {
    const { name, type, missing } = columns[index];
    const offered = ROLES.filter(([role]) => role !== "input" || canBeInput[index]);
    function onchange(event) {
      roles[index] = event.target.value;
      showRoles();
    }
    return h(
      "th",
      { scope: "col", class: type, "data-column": index },
      h("span", { class: "name", title: name }, name),
      h("small", {}, type, missing > 0 && `, ${whole(missing)} missing`),
      select({ "aria-label": `Role of ${name}`, onchange }, offered, roles[index]),
    );
  }

  function cell(row, index) {
    const content = row[index] === null ? h("i", {}, "missing") : String(cellText(row[index]));
    return h("td", { class: columns[index].type, "data-column": index }, content);
  }

  function draw() {
    const wanted = search.value.trim().toLowerCase();
    const found = [...columns.keys()].filter((index) =>
      columns[index].name.toLowerCase().includes(wanted),
    );
    const shown = found.filter(
      (index, place) => place < MOST_COLUMNS_IN_SIGHT || roles[index] !== usualRole(index),
    );
    const body = rows.map((row) =>
      h(
        "tr",
        {},
        shown.map((index) => cell(row, index)),
      ),
    );
    fill(
      table,
      h("thead", {}, h("tr", {}, shown.map(title))),
      h("tbody", {}, shown.length > 0 && body),
    );
    fill(
      note,
      shown.length < columns.length &&
        `Showing ${whole(shown.length)} of ${count(columns.length, "column")}.`,
    );
    showRoles();
  }

  function read() {
    if (!roles.includes("targets"))
      throw new Problem({ detail: "Choose a column to predict.", field: "targets" });
    const given = ["targets", "ignore", "categorical"].filter((role) => roles.includes(role));
    return compact(given.map((role) => [role, namesOf(role)]));
  }

  draw();
  const finder =
    columns.length > MOST_COLUMNS_WITHOUT_SEARCH &&
    h("div", { class: "fields" }, field("Find a column", search));
  return { picker, preview: [finder, scroller("First rows", table), note], read };
}
