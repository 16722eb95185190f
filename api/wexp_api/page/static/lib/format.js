// Values as people read them, and numbers as they type them.

const NOTHING = "–";
const DECIMAL = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

export const whole = (value) => Math.round(value).toLocaleString("en");

export const count = (amount, noun) => `${whole(amount)} ${noun}${amount === 1 ? "" : "s"}`;

/** To so many significant digits, though the digits before the point are never rounded away. */
export function number(value, digits = 4) {
  if (value == null) return NOTHING;
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-4 || size >= 1e12)) return value.toExponential(digits - 2);
  if (size >= 10 ** digits) return whole(value);
  return value.toLocaleString("en", { maximumSignificantDigits: digits });
}

export const percent = (share) => (share == null ? NOTHING : `${(100 * share).toFixed(1)}%`);

export function duration(seconds) {
  if (seconds == null) return NOTHING;
  if (seconds < 1) return `${number(1000 * seconds, 2)} ms`;
  if (seconds < 120) return `${number(seconds, 2)} s`;
  return seconds < 7200 ? `${whole(seconds / 60)} min` : `${number(seconds / 3600, 2)} h`;
}

export function moment(time) {
  return new Date(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
}

/** A setting's or a state's name as words: "max_seconds" is "Max seconds". */
export function words(name) {
  if (name === "sse") return "SSE";
  return name.length <= 2 ? name : name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
}

/** The first few names, and how many more there are. */
export function some(names, most = 3) {
  const rest = names.length - most;
  return names.slice(0, most).join(", ") + (rest > 0 ? ` and ${whole(rest)} more` : "");
}

export const structure = (S) => `[${S.join(", ")}]`;

/** Null unless the text is plainly a number. `Number` alone would take "" and "0x10". */
export function parseNumber(text) {
  return DECIMAL.test(text) && Number.isFinite(Number(text)) ? Number(text) : null;
}
