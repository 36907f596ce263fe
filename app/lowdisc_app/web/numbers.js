// Numbers as people type them. What could be read in two ways is refused.

/** The digits of a whole number, which may be written as a power such as 2^16. Blank is undefined. */
export function whole(text, label) {
  if (!text) return undefined;
  const [, base, exponent = 1] = text.match(/^(\d{1,20})(?:\s*(?:\^|\*\*)\s*(\d{1,2}))?$/) ?? [];
  if (!base) throw new Error(`${label}: write a whole number, such as 1024 or 2^10, not “${text}”`);
  return String(BigInt(base) ** BigInt(exponent));
}

/** The same as a BigInt, for a request's body. */
export const integer = (text, label) => (text ? BigInt(whole(text, label)) : undefined);

/** A position that counts from 1 up to `most`. */
export function position(text, label, most) {
  const value = Number(text);
  if (!/^\d+$/.test(text) || value < 1 || value > most) throw new Error(`${label}: choose from 1 to ${most}`);
  return value;
}

// Leading zeros are left from a misread comma, as in 0,05 or 1,000.
const NUMBER = /^[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i;
const DECIMAL_COMMA = /^[-+]?\d+,\d+(e[-+]?\d+)?$/i;
const THOUSANDS = /^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$/;

/** Whether the commas of a list are "decimal" or "separators". Undefined if they could be either. */
function commasOf(text) {
  const words = text.split(/[\s;]+/).map((word) => word.replace(/,$/, ""));
  const doubtful = words.filter((word) => /\d,\d/.test(word));
  if (!doubtful.length) return "separators";
  if (doubtful.every((word) => THOUSANDS.test(word))) return undefined;
  // 1,0.5,0.25
  if (doubtful.every((word) => word.includes("."))) return text.includes(";") ? undefined : "separators";
  // 0,9; 0,5; 0,25
  if (doubtful.every((word) => DECIMAL_COMMA.test(word)))
    return words.length > 1 && !/\.|,[\s;]/.test(text) ? "decimal" : undefined;
  // 1,1,1 or 1e-2,1e-3, but not 0,9,0,5
  return words.length === 1 && !/(^|,)[-+]?0,[1-9]/.test(text) ? "separators" : undefined;
}

/** A list of numbers: 0.9, 0.5 or 0.9 0.5 or, with decimal commas, 0,9; 0,5. */
export function numbers(text, label) {
  const bare = text
    .replaceAll("−", "-")
    .replace(/^\s*\[(.*)\]\s*$/, "$1")
    .trim()
    .replace(/\s*[,;]$/, "");
  const commas = commasOf(bare);
  if (!commas)
    throw new Error(
      `${label}: the commas in “${bare}” can be read in two ways; ` +
        "write decimal points, and a space between numbers, as in 0.9, 0.5",
    );
  const entries = (commas === "decimal" ? bare.replaceAll(",", ".") : bare).split(/\s*[,;]\s*|\s+/);
  if (!entries.every((entry) => NUMBER.test(entry) && Number.isFinite(Number(entry))))
    throw new Error(`${label}: “${text}” is not a number or a list of them, such as 0.9, 0.5`);
  return entries.map(Number);
}

export function number(text, label) {
  const plain = text.replace("−", "-");
  if (!NUMBER.test(plain) || !Number.isFinite(Number(plain)))
    throw new Error(`${label}: write one number, with a decimal point, such as 0.5`);
  return Number(plain);
}
