// The curl command for a request, for a POSIX shell.

import { urlOf } from "./addresses.js";
import { storedKey } from "./key.js";

const quote = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** Takes the options of `request`. The key is named, never shown. */
export function curl(path, { query, json, file, output }) {
  return [
    `curl ${quote(urlOf(path, query))}`,
    storedKey() && '-H "Authorization: Bearer $WEXP_API_KEY"',
    json && "-H 'Content-Type: application/json'",
    json && `-d ${quote(JSON.stringify(json))}`,
    // Not -F, which reads commas and semicolons in a file's name as its own syntax.
    file && `--data-binary ${quote(`@./${file.name}`)}`,
    output && `-o ${quote(output)}`,
  ]
    .filter(Boolean)
    .join(" \\\n  ");
}
