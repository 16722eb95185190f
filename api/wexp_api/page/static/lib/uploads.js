// Uploaded files, which the page keeps at hand so that it can have them read in another way.

import { path } from "./addresses.js";
import { post, request } from "./api.js";

const uploads = new Map();

/** `{file, options}` of a dataset that was uploaded since the page was loaded. */
export const uploadOf = (id) => uploads.get(id);

/** Stores the file as a dataset. The one that it `replaces` is deleted unless it was used. */
export async function upload(file, options, replaces) {
  const dataset = await post("datasets", { file, query: options });
  uploads.set(dataset.id, { file, options, isUsed: false });
  if (uploads.get(replaces)?.isUsed === false) {
    uploads.delete(replaces);
    // A failure only leaves a spare dataset behind, and the new one matters more.
    await request("DELETE", path`datasets/${replaces}`).catch(() => {});
  }
  return dataset;
}

export function markUsed(id) {
  if (uploads.has(id)) uploads.get(id).isUsed = true;
}
