// Numbers as text, scales, and lists.

const positive = value => Number.isFinite(value) && value > 0;
const sum = values => values.reduce((total, value) => total + value, 0);
const highest = values => values.reduce((most, value) => (value > most ? value : most), -Infinity);
const lowest = values => values.reduce((least, value) => (value < least ? value : least), Infinity);
const distinct = values => [...new Set(values)];
const joined = (parts, separator = ', ') => parts.filter(Boolean).join(separator);
const grouping = new Intl.NumberFormat('en-US', {maximumFractionDigits: 6});
const counted = (count, noun) => `${grouping.format(count)} ${noun}${count === 1 ? '' : 's'}`;

// Lists of the items that have the same key, in the order of their first.
function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const value = keyOf(item);
    const key = Array.isArray(value) || value?.constructor === Object ? JSON.stringify(value) : value;
    if (groups.has(key)) groups.get(key).push(item); else groups.set(key, [item]);
  }
  return [...groups.values()];
}

function chunks(items, size) {
  return Array.from({length: Math.ceil(items.length / size)}, (_, i) => items.slice(i * size, (i + 1) * size));
}

// Three significant digits, or all those before the point, as in the command's tables.
function short(value) {
  if (!Number.isFinite(value)) return 'n/a';
  if (value === 0) return '0';
  if (Math.abs(value) < 0.001 || Math.abs(value) >= 1e15) return value.toExponential(2);
  return Math.abs(value) >= 99.95 ? grouping.format(Math.round(value)) : value.toPrecision(3);
}

// The factor and the SI prefix that suit a value.
function prefixFor(value) {
  const prefixes = ['p', 'n', '\u00b5', 'm', '', 'k', 'M', 'G', 'T', 'P', 'E'];
  const step = positive(value) ? Math.max(-4, Math.min(6, Math.floor(Math.log10(value / 0.9995) / 3))) : 0;
  return [1000 ** step, prefixes[step + 4]];
}

// A unit says which values take a prefix.
function unitOf(name, takesPrefix = () => false) {
  const scaled = value => {
    const [factor, prefix] = takesPrefix(value) ? prefixFor(value) : [1, ''];
    return {factor, name: prefix + name};
  };
  const gap = ['%', '\u00d7'].includes(name) ? '' : ' ';
  const text = value => (Number.isFinite(value) ? short(value / scaled(value).factor) + gap + scaled(value).name : 'n/a');
  return {name, scaled, text};
}

const units = {
  seconds: unitOf('s', value => value < 0.9995),
  flops: unitOf('FLOP/s', () => true),
  bandwidth: unitOf('B/s', () => true),
  bytes: unitOf('B', () => true),
  joules: unitOf('J', () => true),
  watts: unitOf('W'),
  times: unitOf('\u00d7'),
  percent: unitOf('%'),
};

const percent = share => (share < 0.0005 ? '<0.1%' : `${(100 * share).toFixed(share < 0.0995 ? 1 : 0)}%`);

// A tick is a round number, so it has only the digits that it needs: 0.25, 1,500, 20k.
function tickText(value, largest = value) {
  const [factor, prefix] = largest >= 1e5 ? prefixFor(largest) : [1, ''];
  const shown = Number((value / factor).toPrecision(10));
  if (shown === 0) return '0';
  return Math.abs(shown) < 1e-4 || Math.abs(shown) >= 1e9 ? shown.toExponential() + prefix : grouping.format(shown) + prefix;
}

// A scale has its ticks, and gives a value's place from 0 to 1. This one ends on round numbers.
function linearScale(least, most, tickCount, leastStep = 0) {
  const rough = Math.max((most - least) / tickCount, leastStep, Math.abs(most) * 1e-6) || 1;
  const decade = 10 ** Math.floor(Math.log10(rough));
  const step = decade * ([1, 2, 5].find(multiple => multiple * decade >= rough) ?? 10);
  const first = Math.floor(least / step);
  const steps = Math.max(1, Math.ceil(most / step - 1e-9) - first);
  if (!(steps < 100)) return {ticks: [], place: value => value / most};
  return {ticks: Array.from({length: steps + 1}, (_, i) => (first + i) * step),
          place: value => (value / step - first) / steps};
}

// Without `ticks`, it has the powers of ten, and 2 and 5 times those if they are few.
function logScale(least, most, ticks) {
  const [from, to] = [least, most].map(value => Math.max(-300, Math.min(300, Math.log10(value))));
  const round = [];
  for (let power = Math.floor(from); power <= to; ++power)
    round.push(...(to - from < 2.5 ? [1, 2, 5] : [1]).map(multiple => multiple * 10 ** power));
  return {ticks: (ticks ?? round).filter(tick => tick >= least && tick <= most),
          place: value => (Math.log10(value) - from) / (to - from || 1)};
}
