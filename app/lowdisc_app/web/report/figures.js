// A report's numbers, with as many digits as they deserve.

import { h, prose } from "../dom.js";
import { figure } from "../format.js";

/** A share. One that is not quite all or nothing is never rounded to that. */
export function percent(share, decimals = share < 0.1 || share > 0.9 ? 1 : 0) {
  if (share > 0.9994 && share < 1) return "> 99.9%";
  if (share > 0 && share < 0.0005) return "< 0.1%";
  return `${Number((100 * share).toFixed(decimals))}%`;
}

/** A probability as a percentage, or as a power of 10 if it is very small. */
export const probability = (value, digits) =>
  value > 0 && value < 1e-4 ? figure(value, 2) : `${figure(100 * value, Math.min(digits, 5))}%`;

export const warning = (text) => h("p.warning", prose(text));
export const part = (title, ...children) => h("section.part", h("h3", title), children);
