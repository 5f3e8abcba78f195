// Kernels and models under their device's roofs.

const roofName = roofline => (roofline.bound === 'compute' ? 'compute' : roofline.in_cache ? 'cache' : 'memory');
const roofShare = roofline => `${percent(roofline.fraction)} of the ${roofName(roofline)} roof`;
const memoryRoof = ({roofline}) => roofline.memory_bytes_per_second ?? (roofline.in_cache ? undefined : roofline.bytes_per_second);
const kindOf = op => op.split(/[ :]/)[0];

// The roofs that `results` were measured under, over some points. Each point has a `kind`, which gives its colour.
function roofChart(results, points) {
  const computes = results.map(result => result.roofline.flops_per_second);
  const memories = results.map(memoryRoof).filter(positive);
  const caches = results.filter(result => result.roofline.in_cache).map(result => result.roofline.bytes_per_second).filter(positive);
  const [compute, memory] = [computes, memories].map(highest);
  const slopes = [[memories, 'memory'], [caches, 'cache']].filter(([rates]) => rates.length > 0).map(
      ([rates, name]) => ({name, rate: highest(rates)}));
  const xs = [...points.map(point => point.x), ...slopes.map(slope => compute / slope.rate)];
  const [least, most] = [lowest(xs) / 2.5, highest(xs) * 2];
  const floor = lowest([...points.map(point => point.y), compute / 4]) / 2;
  const ceiling = highest([compute, ...points.map(point => point.countedAs ?? point.y)]) * 1.6;
  const guides = slopes.map(({name, rate}) => {
    const start = Math.max(least, floor / rate);
    return {role: `${name}-roof`, dashed: name === 'cache', points: [{x: start, y: start * rate}, {x: compute / rate, y: compute}]};
  });
  const ridge = slopes.length > 0 ? compute / highest(slopes.map(slope => slope.rate)) : least;
  guides.push({role: 'compute-roof', points: [{x: ridge, y: compute}, {x: most, y: compute}]});

  const allKinds = groupBy(points, point => point.kind);
  const commonest = [...allKinds].sort((a, b) => b.length - a.length);
  const kinds = allKinds.length <= seriesCount ? allKinds
      : [...commonest.slice(0, seriesCount - 1), commonest.slice(seriesCount - 1).flat().map(point => ({...point, kind: 'others'}))];
  const {factor, name} = units.flops.scaled(compute);
  const differ = [computes, memories].some(rates => highest(rates) > 1.02 * lowest(rates));
  return {
    draw: drawPoints, guides, size: points.length, half: points.length <= 3,
    x: {title: 'FLOPs per byte', logarithmic: true, scale: () => logScale(least, most)},
    y: {title: name, factor, logarithmic: true, scale: () => logScale(floor, ceiling)},
    series: kinds.map((kind, i) => ({color: seriesColor(i), points: kind, radius: points.length > 30 ? 3.5 : 4.5})),
    legend: [{text: `compute roof ${units.flops.text(compute)}`, sign: guideSign(false)},
             ...slopes.map(({name, rate}) => ({text: `${name} roof ${units.bandwidth.text(rate)}`, sign: guideSign(name === 'cache', 5)})),
             ...(kinds.length > 1 ? kinds.map((kind, i) => ({text: kind[0].kind, sign: dotSign(seriesColor(i))})) : [])],
    marks: distinct(results.flatMap(result => result.marks)),
    notes: [differ && 'These runs measured their roofs apart, and the highest are drawn. A share is of its own run\'s roof.',
            memories.length > 0 && points.some(point => point.y > 1.05 * point.x * memory) &&
                'A point can be above the memory roof if its data stays in a cache.'],
  };
}

// A result's FLOPs are the conventional count, but its share of the roof leaves out those that a kernel skips.
function pointOf(result) {
  const done = Math.min(result.flops_per_second, result.roofline.fraction * result.roofline.flops_per_second);
  return {x: done / result.bytes_per_second, y: done, kind: result.parameters === undefined ? kindOf(result.name) : 'models',
          countedAs: result.flops_per_second > 1.05 * done ? result.flops_per_second : undefined,
          tip: `${fullName(result)}: ${units.flops.text(done)}, ${roofShare(result.roofline)}`};
}

// Results of one type can compute in different ones, so roofs that are far apart get a chart each.
function underOneRoof(results) {
  const roofOf = result => result.roofline.flops_per_second;
  const tops = [];
  for (const roof of results.map(roofOf).sort((a, b) => b - a)) {
    if (tops.length === 0 || roof < 0.7 * tops.at(-1)) tops.push(roof);
  }
  return groupBy(results, result => tops.findLastIndex(top => top >= roofOf(result)));
}

function deviceRooflines(results) {
  const told = ['device', 'backend', 'dtype', 'threads', 'label', '=ranks'];
  const placed = results.filter(result => positive(result.flops_per_second) && positive(result.bytes_per_second));
  return groupBy(placed, result => told.map(key => result.facets.get(key))).flatMap(underOneRoof).map(members => {
    const names = tellApart(members, ['name', 'device']);
    const numbered = members.length <= 12;
    const points = members.map((result, i) => ({...pointOf(result), number: numbered && members.length > 1 && i + 1}));
    const chart = roofChart(members, points);
    const keyLine = (result, i) => (points[i].number ? `${i + 1}. ` : '') +
        `${joined([result.name, names.of(result)])}: ${joined([roofShare(result.roofline), ...result.marks])}`;
    return {...chart, title: joined(['Roofline', members[0].device], ' of '), about: names.common,
            key: numbered ? members.map(keyLine) : [],
            notes: [points.some(point => point.countedAs) &&
                        'A dot is the arithmetic that was done. A ring above it is the conventional count, which includes ' +
                        'taps on padding and what an algorithm such as Winograd\'s saves.', ...chart.notes]};
  });
}

function profileRooflines(results) {
  return results.flatMap(result => {
    const rows = (result.profile ?? []).filter(row => [row.flops, row.bytes, row.seconds].every(positive));
    if (rows.length === 0) return [];
    const points = passesOf(rows).flatMap(pass => rows.filter(row => row.pass === pass)).map(row => ({
        x: row.flops / row.bytes, y: row.flops / row.seconds, kind: row.pass ?? 'kernel',
        tip: `${joined([row.layer, row.pass, row.op])}: ${units.flops.text(row.flops / row.seconds)}`}));
    // The kernels are one rank's, and the roofs those of all.
    const roofline = Object.fromEntries(Object.entries(result.roofline).map(
        ([key, value]) => [key, key.endsWith('_per_second') ? value / rankCount(result) : value]));
    const chart = roofChart([{...result, roofline}], points);
    return [{...chart, title: `The kernels of ${result.name}`, about: tellApart([result], ['name']).common,
             notes: ['FLOPs are the conventional count, so a kernel that skips padding or uses Winograd\'s algorithm ' +
                     'can be above the compute roof.', ...chart.notes]}];
  });
}

function rooflineCharts(results) {
  const shared = results.filter(result => result.timed && positive(result.roofline?.fraction));
  if (shared.length === 0) return [];
  // A generation has a roof for each phase, so it has no one place on a roofline.
  const placed = shared.filter(result => !result.generation && positive(result.roofline.flops_per_second));
  const shares = {
    ...barsByWorkload(shared, ({roofline}) => ({value: 100 * roofline.fraction, text: percent(roofline.fraction), detail: roofName(roofline)})),
    title: 'Share of the roof', unit: units.percent, reference: 100, limit: 15,
    notes: ['The least time that the measured roofs allow, over the median time. Beside it is the roof that binds.']};
  const rooflines = [...deviceRooflines(placed), ...profileRooflines(placed)].sort((a, b) => b.size - a.size);
  // The key of a small roofline has the shares already.
  const told = rooflines.some(chart => chart.key?.length === shared.length);
  return [...rooflines.slice(0, 1), ...(told ? [] : [shares]), ...rooflines.slice(1)];
}
