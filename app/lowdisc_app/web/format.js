// Numbers, times and names as people read them.

const SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹";

export const count = (value) => value?.toLocaleString("en-US");
export const words = (identifier) => identifier?.replaceAll("_", " ");
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const shortId = (id) => id.slice(0, 10);
export const title = (resource) => resource.names?.join(", ") || resource.name || shortId(resource.id);
export const several = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export function figure(value, digits = 4) {
  if (value == null) return undefined;
  value = Number(value); // A large whole number was read as a BigInt.
  const size = Math.abs(value);
  const plain = size === 0 || (size >= 1e-3 && size < 1e5);
  return (plain ? String(Number(value.toPrecision(digits))) : value.toExponential(digits - 1)).replaceAll(
    "-",
    "−",
  );
}

/** The same for an exact number: in full up to millions, and with no trailing zeros. */
export const shortest = (value, digits = 12) =>
  figure(value, digits)
    .replace(/[\d.]+e\+[56]$/, Number)
    .replace(/\.?0+e/, "e");

/** An end of an interval that is beyond this stands for no bound. */
export const UNBOUNDED = 1e150;

const decade = (value) => Math.floor(Math.log10(value));

/** As `figure`, but trailing zeros stay, since they tell how well the number is known. */
const measured = (value, digits) =>
  figure(value, digits).replace(/^(−?)([\d.]+)$/, (all, sign, size) =>
    size > 0 && size < 10 ** (digits - 1) ? sign + Number(size).toPrecision(digits) : all,
  );

/** The texts of an estimate and of its interval, with digits enough to tell the ends apart, up to `most`. */
export function withInterval(
  { estimate, lower, upper },
  { most = 8, show = upper > lower ? measured : figure } = {},
) {
  const size = Math.max(Math.abs(lower), Math.abs(upper));
  const digits = upper > lower ? Math.min(Math.max(decade(size) - decade(upper - lower) + 2, 3), most) : 6;
  const end = (value) => (Math.abs(value) < UNBOUNDED ? show(value, digits) : "no bound");
  return [show(estimate, digits), `${end(lower)} to ${end(upper)}`];
}

/** A number of points, as a power of 2 if it is a large one. */
export function size(n) {
  const bits = n.toString(2);
  if (n < 1 << 14 || !/^10+$/.test(bits)) return count(n);
  return `2${String(bits.length - 1).replace(/\d/g, (digit) => SUPERSCRIPTS[digit])}`;
}

export const sizes = ({ n, n_min }) => (n_min && n_min !== n ? `${size(n_min)} to ${size(n)}` : size(n));

export const duration = (seconds) =>
  seconds < 120 ? `${seconds.toFixed(2)} s` : `${(seconds / 60).toFixed(1)} min`;

const UNITS_OF_TIME = [
  [86400, "days"],
  [3600, "h"],
  [60, "min"],
];

/** An estimate of a time, which deserves no decimals. */
export function roughly(seconds) {
  const [length, unit] = UNITS_OF_TIME.find(([length]) => seconds >= 2 * length) ?? [1, "s"];
  return `${Math.max(1, Math.round(seconds / length))} ${unit}`;
}

export function bytes(size) {
  const units = ["bytes", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(units.length - 1, Math.floor(Math.log2(size || 1) / 10));
  const value = size / 1024 ** power;
  return `${count(value < 100 ? Number(value.toPrecision(2)) : Math.round(value))} ${units[power]}`;
}

export const when = (time) =>
  time && new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

/** The id of a resource, when it was made, and for whom. */
export function provenance({ id, created_at, owners }) {
  return [id, when(created_at), owners?.join(", ")].filter(Boolean).join(" · ");
}

/** JSON in which a BigInt keeps all its digits. */
export const stringify = (value, indent) =>
  JSON.stringify(value, (_, part) => (typeof part === "bigint" ? JSON.rawJSON(String(part)) : part), indent);

/** Indented JSON, with each list of numbers on one line. */
export function json(value) {
  const text = stringify(value, 2);
  return text.replace(/\[\n[-+.,\de\s]+\]/g, (list) => list.replace(/\s+/g, "").replaceAll(",", ", "));
}
