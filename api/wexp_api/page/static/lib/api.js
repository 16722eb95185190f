// Every request. Figures, downloads and events come this way too, since they need the key.

import { urlOf } from "./addresses.js";
import { askForKey, storedKey } from "./key.js";

/** A refusal by the server, or with status 0 the lack of an answer. */
export class Problem extends Error {
  constructor({ detail, status = 0, field = null }) {
    super(detail);
    Object.assign(this, { status, field });
  }
}

async function send(method, path, { query, json, file, signal }, key) {
  const headers = key ? { authorization: `Bearer ${key}` } : {};
  let body;
  if (json) {
    headers["content-type"] = "application/json";
    body = JSON.stringify(json);
  } else if (file) {
    body = new FormData();
    body.append("file", file);
  }
  try {
    return await fetch(urlOf(path, query), { method, headers, body, signal });
  } catch (error) {
    if (signal?.aborted) throw error;
    const hint = file ? " If the file has changed since you chose it, choose it again." : "";
    throw new Problem({ detail: `The server does not answer. Check that it is running.${hint}` });
  }
}

/** The successful response. A missing or wrong key is asked for, and the request sent again. */
export async function request(method, path, options = {}) {
  const key = storedKey();
  const response = await send(method, path, options, key);
  if (response.ok) return response;
  if (response.status === 401 && (key !== storedKey() || (await askForKey()))) {
    return request(method, path, options);
  }
  const { status } = response;
  const problem = await response.json().catch(() => ({}));
  throw new Problem({ detail: `The server answered with status ${status}.`, ...problem, status });
}

/** Whole numbers past 2^53, such as seeds and labels, stay text so that they keep every digit. */
function parse(text) {
  if (!/[[,:]-?\d{16,}[,\]}]/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_, value, { source = "" } = {}) =>
    /^-?\d+$/.test(source) && !Number.isSafeInteger(value) ? source : value,
  );
}

async function requestJson(method, path, options) {
  return parse(await (await request(method, path, options)).text());
}

export const get = (path, options) => requestJson("GET", path, options);
export const post = (path, options) => requestJson("POST", path, options);
export const getBlob = async (path, options) => (await request("GET", path, options)).blob();

const constants = new Map();

async function getOnce(path) {
  if (!constants.has(path)) constants.set(path, await get(path));
  return constants.get(path);
}

export const getCatalog = () => getOnce("static/catalog.json");
export const getOptimizers = () => getOnce("optimizers");

/** Server-sent events as `{event, data}`. EventSource would do, but it cannot send a header. */
export async function* events(path, signal) {
  const response = await request("GET", path, { signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unread = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const blocks = (unread + chunk.value).split("\n\n");
    unread = blocks.pop();
    for (const block of blocks) {
      const fields = new Map(block.split("\n").map((line) => line.split(/: ?(.*)/s, 2)));
      if (fields.has("data")) yield { event: fields.get("event"), data: parse(fields.get("data")) };
    }
  }
}
