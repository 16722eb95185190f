// Forms from JSON schemas. The server does the checking: what is not understood here goes to it as
// typed, so that its message names the mistake.

import { Problem } from "../lib/api.js";
import { parseNumber, words } from "../lib/format.js";
import { field, grid, select, textBox } from "./fields.js";

const EXAMPLES = { S: "null, 10, 1", grid: '{"network.a": [1, 5, 10]}' };

/** A property's own schema, with references followed and "or null" taken off. */
export function resolve(property, root) {
  const inner = property.anyOf?.find(({ type }) => type !== "null");
  const target = property.$ref && root.$defs[property.$ref.split("/").pop()];
  if (!inner && !target) return property;
  const { anyOf, $ref, ...own } = property;
  return { ...resolve(inner ?? target, root), ...own };
}

/** The values of a setting that has only a few. */
export function choicesOf(schema) {
  return schema.type === "boolean" ? [true, false] : schema.enum;
}

export const nameOf = (choice) => (typeof choice === "boolean" ? (choice ? "yes" : "no") : choice);

function parse(text, schema, name) {
  if (schema.type === "object" || (schema.type === "array" && text.startsWith("["))) {
    try {
      return JSON.parse(text);
    } catch (error) {
      throw new Problem({ detail: `${name} is not valid JSON. ${error.message}`, field: name });
    }
  }
  if (schema.type === "array") {
    const items = text
      .split(schema.items.type === "string" ? "," : /[\s,]+/)
      .map((item) => item.trim());
    return items.filter(Boolean).map((item) => parse(item, schema.items, name));
  }
  if (schema.type === "string") return text;
  if (text === "null") return null;
  const value = parseNumber(text);
  // A float would round a long seed.
  return value === null || Math.abs(value) > Number.MAX_SAFE_INTEGER ? text : value;
}

function listText(items) {
  return items.some((item) => /[,[]/.test(item)) ? JSON.stringify(items) : items.join(", ");
}

function control(schema, name, given, fallback) {
  const shown = nameOf(fallback ?? schema.default);
  const hasDefault = shown != null && typeof shown !== "object";
  const choices = choicesOf(schema);
  if (choices) {
    const options = choices.map((choice) => [String(choice), nameOf(choice)]);
    const open = ["", hasDefault ? `Default (${shown})` : "Default"];
    const element = select({ name }, [open, ...options], String(given ?? ""));
    return { element, read: () => choices[element.selectedIndex - 1] };
  }
  const example = Object.hasOwn(EXAMPLES, name) && `e.g. ${EXAMPLES[name]}`;
  const value = Array.isArray(given) ? listText(given) : given;
  const element = textBox({ name, value, placeholder: hasDefault ? String(shown) : example });
  const read = () => (element.value.trim() ? parse(element.value.trim(), schema, name) : undefined);
  return { element, read };
}

/** An object of the entries that say something, or undefined if none does. */
export function compact(entries) {
  const given = entries.filter(([, value]) => value !== undefined);
  return given.length > 0 ? Object.fromEntries(given) : undefined;
}

/**
 * `{element, read}` for the properties `names` of an object's schema. `read` gives only what the
 * user has set. `values` fill the controls, and `defaults` are shown in those that are left empty.
 */
export function schemaForm(schema, options = {}) {
  const { root = schema, prefix = "", values = {}, defaults = {} } = options;
  const names = options.names ?? Object.keys(schema.properties ?? {});
  const controls = names.map((name) => {
    const property = resolve(schema.properties[name], root);
    const { element, read } = control(property, prefix + name, values[name], defaults[name]);
    return { name, read, element: field(words(name), element, property.description) };
  });
  return {
    element: controls.length > 0 && grid(controls.map(({ element }) => element)),
    read: () => compact(controls.map(({ name, read }) => [name, read()])),
  };
}

/** The same for a property that is an object. `read` gives it under its name. */
export function nestedForm(schema, name, { root = schema, prefix = "" } = {}) {
  const inner = resolve(schema.properties[name], root);
  const form = schemaForm(inner, { root, prefix: `${prefix}${name}.` });
  return { element: form.element, read: () => compact([[name, form.read()]]) };
}

export const readAll = (forms) => Object.assign({}, ...forms.map((form) => form.read()));
