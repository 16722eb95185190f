// Keeps up with jobs and studies while they run.

export const hasEnded = ({ status }) => status !== "queued" && status !== "running";

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

const RETRY_MILLISECONDS = 1500;

/**
 * Calls `step` until it returns true or the user leaves. A server that is away is tried again, and
 * a refusal is final. `report` gets each error, and null once a step has got through.
 */
export async function follow(step, report, signal) {
  while (!signal.aborted) {
    try {
      if (await step()) return report(null);
      report(null);
    } catch (error) {
      if (signal.aborted) return;
      report(error);
      if (error.status >= 400 && error.status < 500) return;
      await pause(RETRY_MILLISECONDS);
    }
  }
}
