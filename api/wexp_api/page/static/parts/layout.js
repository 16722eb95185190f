// The pieces that views are laid out with.

import { h } from "../lib/dom.js";
import { whole, words } from "../lib/format.js";

const MOST_WARNINGS_IN_SIGHT = 2;

/** A view's title, with a line of facts under it and buttons beside it. */
export function heading(title, facts = [], actions = null) {
  const items = facts.filter(Boolean).map((fact) => h("li", {}, fact));
  const list = items.length > 0 && h("ul", { class: "facts" }, items);
  return h(
    "header",
    { class: "heading" },
    h("div", {}, h("h1", { tabindex: -1 }, title), list),
    actions && h("div", { class: "row" }, actions),
  );
}

export function card(title, ...content) {
  return h("section", { class: "card stack" }, title && h("h2", {}, title), content);
}

export const pair = (...cards) => h("div", { class: "pair" }, cards);

export const hint = (...content) => h("p", { class: "hint" }, content);

export function disclosure(summary, ...content) {
  return h("details", {}, h("summary", {}, summary), h("div", { class: "stack" }, content));
}

/** `entries` are [label, address]. */
export function tabs(entries, current) {
  const link = ([label, href]) =>
    h("a", { href, "aria-current": href === current && "page" }, label);
  return h("nav", { class: "tabs", "aria-label": "Views" }, entries.map(link));
}

/** `entries` are [label, value]. */
export function tiles(entries) {
  const tile = ([label, value]) =>
    h("div", {}, h("dt", { title: label }, label), h("dd", {}, value));
  return h("dl", { class: "tiles" }, entries.map(tile));
}

export const badge = (status) => h("span", { class: `badge ${status}` }, words(status));

/** The server's prose, in which the names of settings stand between backticks. */
export function prose(text) {
  return text.split(/`([\w. -]+)`/).map((part, index) => (index % 2 ? h("code", {}, part) : part));
}

export function failure(error, ...actions) {
  const row = actions.length > 0 && h("div", { class: "row" }, actions);
  return h("div", { class: "notice error", role: "alert" }, h("p", {}, prose(error.message)), row);
}

export function warnings(messages) {
  if (messages.length === 0) return null;
  const lines = messages.map((message) => h("p", {}, prose(message)));
  const rest = lines.length > MOST_WARNINGS_IN_SIGHT + 1 && lines.splice(MOST_WARNINGS_IN_SIGHT);
  return h(
    "div",
    { class: "notice" },
    lines,
    rest && disclosure(`${whole(rest.length)} more`, rest),
  );
}

export function empty(title, text, action) {
  return h("section", { class: "card empty" }, h("h2", {}, title), hint(text), action);
}

export const busy = (text) => h("p", { class: "busy", role: "status" }, text);
