// Two coordinates of a lattice or a net that is too large to fetch. Its points are the sums of a few of its rows.
//
// A pattern has `row(i)`, the point [x, y] of that number, and `corner(most)`, which gives a `width` and all
// `points` in the square of that width at the origin, about `most` of them.

const gcd = (a, b) => (b ? gcd(b, a % b) : a);

/** A u for which u·a is gcd(a, n) modulo n, by Euclid's algorithm. */
function multiplier(a, n) {
  let [[r, u], [s, v]] = [
    [a, 1n],
    [n, 0n],
  ];
  while (s) [r, u, s, v] = [s, v, r % s, u - (r / s) * v];
  return ((u % n) + n) % n;
}

/** The lattice of n points whose row 1, in linear order, is `first`. */
export function latticePattern(n, first) {
  const size = Number(n);
  const [a, b] = first.map((x) => BigInt(Math.round(x * size)));
  // In units of 1/n, the points stand in columns `across` apart, and `up` apart within one.
  const g = gcd(a, n);
  const [across, up, rise] = [g, gcd((n / g) * b, n), (multiplier(a, n) * b) % n].map(Number);
  function within(side, most) {
    const points = [];
    for (let x = 0, lowest = 0; x < side && points.length <= most; x += across, lowest = (lowest + rise) % up)
      for (let y = lowest; y < side && points.length <= most; y += up) points.push([x / size, y / size]);
    return points;
  }
  return {
    row: (i) => [a, b].map((z) => Number((i * z) % n) / size),
    corner(most) {
      for (let width = 2 ** Math.floor(Math.log2(most / size) / 2); ; width /= 2) {
        const points = within(width * size, 2 * most);
        if (points.length <= 2 * most) return { width, points };
      }
    },
  };
}

const DIGITS = 53;
const xor = (p, q) => [p[0] ^ q[0], p[1] ^ q[1]];
const scaled = (point) => point.map((word) => Number(word) / 2 ** DIGITS);

/** A basis of those sums of `basis` whose `digit`, counted from 1, is 0 on `axis`. */
function eliminate(basis, axis, digit) {
  const has = (point) => (point[axis] >> BigInt(DIGITS - digit)) & 1n;
  const pivot = basis.find(has);
  return basis.map((point) => (has(point) ? xor(point, pivot) : point)).filter(([x, y]) => x || y);
}

/** The net in base 2 whose rows 1, 2, 4, … are `rows`. */
export function netPattern(rows) {
  const basis = rows.map((point) => point.map((x) => BigInt(x * 2 ** DIGITS)));
  return {
    row: (i) => scaled(basis.filter((_, k) => (i >> BigInt(k)) & 1n).reduce(xor, [0n, 0n])),
    corner(most) {
      let [left, digits] = [basis, 0];
      while (2 ** left.length > most) left = eliminate(eliminate(left, 0, ++digits), 1, digits);
      const sums = left.reduce((sums, point) => [...sums, ...sums.map((sum) => xor(sum, point))], [[0n, 0n]]);
      return { width: 2 ** -digits, points: sums.map(scaled) };
    },
  };
}

/** One row at random from each of `count` equal parts of the n. Rows at equal steps could line up. */
export function thinned(pattern, n, count) {
  const start = (part) => (BigInt(part) * n) / BigInt(count);
  return Array.from({ length: count }, (_, part) =>
    pattern.row(start(part) + BigInt(Math.floor(Math.random() * Number(start(part + 1) - start(part))))),
  );
}
