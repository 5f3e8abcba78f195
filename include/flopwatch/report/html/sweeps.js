// Speed against the batch, a size, the threads or a setting.

// Each of `members` has a `result` and its `x`. `told` are the facets that x stands for.
function sweepCharts(title, axisTitle, members, told) {
  const kept = result => keyWithout(result, ...told);
  // Two runs of the same points are two lines. Points from several files join where no x comes twice.
  const repeats = line => distinct(line.map(member => member.x)).length < line.length;
  const lines = groupBy(members, ({result}) => [kept(result), result.source.machine.cpu])
      .flatMap(line => (repeats(line) ? groupBy(line, ({result}) => result.file) : [line]))
      .filter(line => distinct(line.map(member => member.x)).length > 1);
  return chunks(lines, seriesCount).map(some => {
    const firsts = some.map(line => line[0].result);
    const names = tellApart(firsts, distinct(['name', ...told]), () => '');
    const {unit, isTime} = firsts[0].speed;
    const ownColors = distinct(firsts.map(colorOf)).length === firsts.length;
    const series = some.map((line, i) => ({
      color: ownColors ? colorOf(firsts[i]) : seriesColor(i), line: 1.75, radius: line.length > 200 ? 0 : 4,
      points: line.map(({result, x}) => ({...result.speed, x, y: result.speed.value,
                                          tip: `${fullName(result)}: ${unit.text(result.speed.value)}`})).sort((a, b) => a.x - b.x)}));
    const points = series.flatMap(one => one.points);
    const xs = distinct(points.map(point => point.x)).sort((a, b) => a - b);
    const margin = (xs.at(-1) / xs[0]) ** 0.04;
    const top = Math.min(highest(points.map(point => point.high ?? point.y)), 2 * highest(points.map(point => point.y)));
    const marksOfLine = line => distinct(line.flatMap(member => member.result.marks));
    const legend = some.map((line, i) => ({text: joined([names.of(firsts[i]), ...marksOfLine(line)]), sign: dotSign(series[i].color)}));
    return {
      draw: drawPoints, title, series, half: true, height: 200, marks: marksOfLine(some.flat()),
      about: joined([names.common, some.length === 1 && legend[0].text]),
      legend: some.length > 1 ? legend : [], y: linearAxis(unit, 0, top, isTime && 'time per call'),
      x: xs[0] > 0 ? {title: `${axisTitle} (logarithmic)`, logarithmic: true, scale: () => logScale(xs[0] / margin, xs.at(-1) * margin, xs)}
                   : {title: axisTitle, scale: tickCount => linearScale(xs[0], xs.at(-1), tickCount)},
      notes: [series.some(one => one.radius > 0 && one.points.some(point => point.high !== undefined)) &&
                  'Whiskers are 95% intervals of the median.']};
  });
}

// The numbers that a result has for a batch, the threads or a setting: a facet's key, its name and the number.
function axesOf(result) {
  const noSize = ['ranks', 'seed', 'max_time', 'loss_scale', 'momentum', 'weight_decay', 'dropout'];
  const settings = [...result.settings].filter(([key, value]) => !noSize.includes(key) && /^-?\d+(\.\d+)?(e[-+]?\d+)?$/.test(value));
  return [['batch', 'batch', result.batch], ['threads', 'threads', result.threads],
          ...settings.map(([key, value]) => [`=${key}`, key, Number(value)])].filter(([, , x]) => Number.isFinite(x));
}

function facetSweeps(results) {
  const members = results.flatMap(result => axesOf(result).map(([key, name, x]) => ({result, key, name, x})));
  return groupBy(members, ({result, key}) => [result.name, result.speed.unit.name, key]).flatMap(
      group => sweepCharts(`${group[0].result.name}, by ${group[0].name}`, group[0].name, group, [group[0].key]));
}

// The ways to read one size out of an op's name: "matmul 64x64x64" is "matmul NxNxN" or "matmul Nx64x64" at 64.
function sizesIn(name) {
  const parts = name.split(/(\d+)/);
  const places = parts.map((_, i) => i).filter(i => i % 2 === 1);
  if (places.length > 24) return [];
  const choices = [...groupBy(places, i => parts[i]).filter(equal => equal.length > 1), ...places.map(i => [i])];
  return choices.map(chosen => ({pattern: parts.map((part, i) => (chosen.includes(i) ? 'N' : part)).join(''), x: Number(parts[chosen[0]])}));
}

// Three names or more that differ in one size are a sweep, unless they are a few among many of their form, as
// some of a network's convolutions happen to be.
function sizeSweeps(results) {
  const ops = results.filter(result => result.parameters === undefined);
  const countOf = members => distinct(members.map(member => member.x)).length;
  return groupBy(ops, result => [result.name.replace(/\d+/g, '0'), result.speed.unit.name]).flatMap(form => {
    const members = form.flatMap(result => sizesIn(result.name).filter(size => Number.isFinite(size.x)).map(size => ({result, ...size})));
    const nameCount = distinct(form.map(result => result.name)).length;
    return groupBy(members, member => member.pattern)
        .filter(family => countOf(family) >= 5 || countOf(family) >= Math.max(3, nameCount / 2))
        .flatMap(family => sweepCharts(`${family[0].pattern}, by N`, 'N', family, ['name']));
  });
}

function allSweepCharts(results) {
  const timed = results.filter(result => result.timed);
  // The longest come first, so that many sweeps of two points do not hide them.
  const lengthOf = chart => highest(chart.series.map(series => series.points.length));
  return [...facetSweeps(timed), ...sizeSweeps(timed)].sort((a, b) => lengthOf(b) - lengthOf(a));
}
