// What may be drawn of a result, and how results are told apart.

const data = JSON.parse(document.getElementById('data').textContent);

for (const [number, file] of data.files.entries()) file.title = file.name ?? `file ${number + 1}`;
for (const alike of groupBy(data.files, file => file.title).filter(files => files.length > 1))
  for (const [number, file] of alike.entries()) file.title += ` (${number + 1})`;

// The figure that stands for a result's speed. Only a time has no rate.
function speedOf(result) {
  const {median, low, high} = result.seconds;
  const [value, unit] =
      positive(result.items_per_second) ? [result.items_per_second, unitOf(`${result.item_unit ?? 'items'}/s`)]
      : positive(result.flops_per_second) ? [result.flops_per_second, units.flops]
      : [result.bytes_per_second, units.bandwidth];
  if (positive(value)) return {...rateOver(value, result.timed ? result.seconds : {}), unit};
  if (!result.timed) return undefined;
  return {value: median, ...(hasInterval(result.seconds) && {low, high}), unit: units.seconds, isTime: true};
}

const hasInterval = ({median, low, high}) => positive(low) && low <= median && median <= high;

// A rate at the median time, with the interval that the time's gives it.
function rateOver(value, timing) {
  if (!hasInterval(timing)) return {value};
  return {value, low: value * (timing.median / timing.high), high: value * (timing.median / timing.low)};
}

// What a reader must know before trusting a figure.
function marksOf(result) {
  return [result.upper_bound && 'upper bound', result.fits === false && 'does not fit',
          result.upper_bound && result.fits === undefined && 'may not fit',
          result.fallback && 'fallback kernel', result.backend === 'reference' && 'reference backend',
          result.emulated && 'emulated', result.seconds.stopped === 'interrupted' && 'interrupted',
          result.warning_codes?.includes('busy-machine') && 'busy machine'].filter(Boolean);
}

const markMeanings = new Map([
  ['upper bound', 'An upper bound follows from a device\'s peaks. Nothing ran, and it is no prediction.'],
  ['may not fit', 'May not fit: the device\'s memory is not known.'],
  ['fallback kernel', 'Fallback kernel: one of flopwatch\'s kernels stood in for the vendor\'s.'],
  ['reference backend', 'The reference backend is plain code, far slower than the device can be.'],
  ['emulated', 'Emulated: the device has no instructions for the type, and only stored it.'],
  ['interrupted', 'Interrupted: the figure is of the samples until then.'],
  ['busy machine', 'Busy machine: threads waited for a CPU, so the figure may understate the device many times over.'],
  ['assumed watts', 'Assumed watts were given by the user, and no sensor was read.'],
]);

const hasRanks = data.results.some(result => result.parallel);

// A facet is one way in which results can differ: its key, and its text.
function facetsOf(result) {
  const cap = result.energy?.power_cap_watts;
  const facets = [
    ['name', result.name], ['device', result.device], ['backend', result.backend], ['dtype', result.dtype],
    ['batch', result.batch !== undefined && `batch ${result.batch}`],
    ['threads', result.threads !== undefined && counted(result.threads, 'thread')],
    ...[...result.settings].map(([key, value]) => [`=${key}`, `${key}=${value}`]),
    ...(hasRanks && !result.parallel && result.parameters !== undefined ? [['=ranks', 'ranks=1']] : []),
    ['cap', positive(cap) && `${Math.round(cap)} W cap`], ['label', result.label]];
  return new Map(facets.filter(([, text]) => text));
}

for (const result of data.results) {
  result.name ??= result.id ?? 'unnamed';
  result.source = data.files[result.file];
  result.settings = new Map(result.settings);
  result.warnings ??= [];
  if (result.status === 'ok' && result.check && !result.check.passed)
    Object.assign(result, {status: 'failed', reason: result.check.message ?? 'its check failed'});
  const ok = result.status === 'ok';
  result.timed = ok && !result.upper_bound && positive(result.seconds.median);
  result.bounded = ok && Boolean(result.upper_bound) && result.fits !== false;
  if (result.timed) result.device ??= result.source.machine.cpu;
  result.speed = result.timed || result.bounded ? speedOf(result) : undefined;
  result.marks = marksOf(result);
  result.facets = facetsOf(result);
}

// Each facet with a number that stands for its key and text, since keys of numbers are quick to make and compare.
const facetNumbers = new Map();
for (const result of data.results) {
  result.facetList = [...result.facets].map(([key, text]) => {
    const both = `${key.length} ${key}${text}`;
    if (!facetNumbers.has(both)) facetNumbers.set(both, facetNumbers.size);
    return {key, text, number: facetNumbers.get(both)};
  });
}

const facetsWithout = (result, keys) => result.facetList.filter(({key}) => !keys.includes(key));

// Equal for results that differ in nothing but these facets.
const keyWithout = (result, ...keys) => facetsWithout(result, keys).map(facet => facet.number).join();

// Splits the facets of some results into those that all have, and those that tell each from the others. The
// facets in `told` are left out, and results that stay alike get their file's name, or a number.
function tellApart(results, told = [], alsoKnownBy = result => told.map(key => result.facets.get(key))) {
  const shared = facetsWithout(results[0], told).filter(({key, text}) => results.every(result => result.facets.get(key) === text));
  const unsaid = [...told, ...shared.map(facet => facet.key)];
  const names = new Map(results.map(result => [result, textOf(facetsWithout(result, unsaid))]));
  for (const alike of groupBy(results, result => [alsoKnownBy(result), names.get(result)]).filter(some => some.length > 1)) {
    const files = groupBy(alike, result => result.file);
    for (const own of files) {
      for (const [i, result] of own.entries())
        names.set(result, joined([names.get(result), files.length > 1 && result.source.title, own.length > 1 && `run ${i + 1}`]));
    }
  }
  return {common: textOf(shared), of: result => names.get(result)};
}

// The label '150 W' adds nothing to '150 W cap'.
const saidOnce = texts => joined(distinct(texts).filter(text => !texts.includes(`${text} cap`)));
const textOf = facets => saidOnce(facets.map(facet => facet.text));
const fullName = result => (result.fullName ??= textOf(result.facetList));

// One colour means one thing on the whole page: a device, or else a label, or else a type.
const colorFacet = ['device', 'label', 'dtype'].find(
    key => distinct(data.results.filter(result => result.speed).map(result => result.facets.get(key))).length > 1);
const colorOrder = new Map(distinct([...data.results.filter(result => result.timed), ...data.results].map(
    result => result.facets.get(colorFacet))).map((text, number) => [text, number]));
const colorOf = result => seriesColor(colorOrder.get(result.facets.get(colorFacet)));

// A bar chart of results under their workloads' names. `figureOf` gives the rest of a row. `leadOf` may give the
// start of its label, in place of the facets in `told`.
function barsByWorkload(results, figureOf, told = [], leadOf = () => '') {
  const names = tellApart(results, ['name', ...told], result => [result.name, leadOf(result)]);
  const workloads = groupBy(results, result => result.name);
  // Where each workload has one bar, its name is the bar's.
  const grouped = workloads.length < results.length;
  const rows = workloads.flat().map(result => ({
    group: grouped && result.name, label: joined([!grouped && result.name, leadOf(result), names.of(result)]),
    color: colorOf(result), marks: result.marks, bound: result.bounded, tip: fullName(result), ...figureOf(result)}));
  return {draw: drawBars, about: names.common, rows};
}

// Under which heading results have speeds that can share an axis.
function familyOf(result) {
  const mode = result.parameters !== undefined && / (training|inference|generation)$/.exec(result.name)?.[1];
  if (mode) return mode[0].toUpperCase() + mode.slice(1);
  if (result.speed.isTime) return 'Time per call';
  return result.speed.unit === units.flops ? 'Arithmetic' : result.speed.unit === units.bandwidth ? 'Bandwidth' : 'Throughput';
}

const byFamily = results => groupBy(results, result => [familyOf(result), result.speed.unit.name]);
