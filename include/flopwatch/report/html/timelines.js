// Where the time went, by layer and from sample to sample.

// The passes that a profile has, always in the same order.
function passesOf(rows) {
  return distinct(['forward', 'backward-data', 'backward-weights', 'backward', 'loss', 'update', ...rows.map(row => row.pass)])
      .filter(pass => rows.some(row => row.pass === pass));
}

function profileCharts(result, rows, what) {
  const passes = passesOf(rows);
  const colorFor = pass => (passes.length > 1 ? seriesColor(passes.indexOf(pass)) : colorOf(result));
  const secondsOf = some => sum(some.map(row => row.seconds));
  const total = secondsOf(rows);
  const chartBy = (noun, nameOf) => ({
    draw: drawBars, title: `${result.name}${what}, by ${noun}`, unit: units.seconds, limit: 12,
    about: joined([tellApart([result], ['name']).common, ...result.marks]), marks: result.marks,
    legend: passes.length > 1 ? passes.map(pass => ({text: pass ?? 'other', color: colorFor(pass)})) : [],
    rows: groupBy(rows, nameOf).map(own => ({
      label: nameOf(own[0]), value: secondsOf(own), detail: percent(secondsOf(own) / total),
      parts: passes.map(pass => ({name: pass ?? 'other', color: colorFor(pass), value: secondsOf(own.filter(row => row.pass === pass))}))
          .filter(part => part.value > 0)})).sort((a, b) => b.value - a.value),
    notes: [`Shares are of ${units.seconds.text(total)}, the sum of the kernels, which were timed one by one.`]});
  return [{half: true, details: () => chartBy('layer', row => row.layer ?? 'no layer')},
          {half: true, details: () => chartBy('op', row => kindOf(row.op ?? 'unknown'))}];
}

function layerCharts(results) {
  return results.filter(result => result.timed).flatMap(result => {
    const phaseOf = ({pass}) => (pass === 'prefill' ? ', the last chunk of the prefill' : pass === 'decode' ? ', a decode step' : '');
    return groupBy((result.profile ?? []).filter(row => positive(row.seconds)), phaseOf).flatMap(
        rows => profileCharts(result, rows, phaseOf(rows[0])));
  });
}

function sampleChart(result, about) {
  const {median, low, high, calls_per_sample: calls} = result.seconds;
  const count = result.sample_count;
  const points = result.trace.map(([x, y]) => ({x, y, tip: `sample ${x}: ${units.seconds.text(y)}`}));
  const times = [median, ...points.map(point => point.y)];
  const noun = result.epochs_per_minute ? 'epoch' : result.generation ? 'generation' : result.parameters !== undefined ? 'step' : 'sample';
  return {
    draw: drawPoints, title: result.name, height: 110, marks: result.marks,
    about: joined([about, ...result.marks]),
    x: {title: `${noun}, in the order taken`, scale: tickCount => linearScale(0, count, tickCount, 1)},
    // Noise below a percent would otherwise fill the chart.
    y: linearAxis(units.seconds, Math.min(lowest(times), 0.99 * median), Math.max(highest(times), 1.01 * median)),
    band: hasInterval(result.seconds) && [low, high],
    guides: [{role: 'median', dashed: true, points: [{x: 0, y: median}, {x: count, y: median}]}],
    series: [{color: colorOf(result), points, line: 1.25, radius: points.length > 40 ? 0 : 2.75}],
    notes: [`Dashed: the median, ${units.seconds.text(median)}${hasInterval(result.seconds) ? ', in its 95% interval' : ''}.`,
            calls > 1 && `A sample is the mean of ${counted(calls, 'call')}.`,
            result.laps > count && `The samples are some of ${counted(result.laps, 'lap')}.`,
            result.busy && `Laps took ${Math.round(100 * result.busy.share)}% of the wall time, and the throughput is over all of that time.`,
            points.length < count && `Of ${counted(count, 'sample')}, the lowest and highest of each stretch are drawn.`]};
}

function sampleCharts(results) {
  const sampled = results.filter(result => result.timed && result.trace.length > 1);
  if (sampled.length === 0) return [];
  // Models come first, since a drift shows in their longer runs.
  sampled.sort((a, b) => (b.parameters !== undefined) - (a.parameters !== undefined));
  const names = tellApart(sampled, ['name']);
  return sampled.map(result => ({half: true, details: () => sampleChart(result, names.of(result) || names.common)}));
}
