// Throughput by workload and device, and beside published figures.

function intervalNote(rows) {
  const measured = rows.filter(row => !row.bound);
  const known = measured.filter(row => row.high !== undefined).length;
  if (measured.length === 0) return '';
  if (known === 0) return 'Bars are at the median time. There were too few samples for an interval.';
  return 'Bars are at the median time, and whiskers are its 95% interval.' +
         (known < measured.length ? ' A bar without one had too few samples.' : '');
}

function throughputCharts(results) {
  const isModel = family => Number(family[0].parameters !== undefined);
  return byFamily(results.filter(result => result.speed)).sort((a, b) => isModel(b) - isModel(a)).map(family => {
    const {unit, isTime} = family[0].speed;
    const chart = barsByWorkload(family, result => result.speed);
    const title = isTime ? familyOf(family[0]) : `${familyOf(family[0])}, ${unit.name}`;
    return {...chart, title, unit, notes: [intervalNote(chart.rows), isTime && 'Shorter is faster.',
        familyOf(family[0]) === 'Generation' && 'The rate is output tokens over the whole time, prefill included.']};
  });
}

// The sources give the items over the mean time of a step, so the user's rate is taken in the same way.
function publishedCharts(results) {
  const otherWork = ['ranks', 'image_size', 'sequence_length', 'widths'];
  const comparable = results.filter(result => result.timed && positive(result.items_per_second) &&
      positive(result.seconds.mean) && !otherWork.some(key => result.settings.has(key)));
  return groupBy(data.published, figure => figure.name).flatMap(figures => {
    const own = comparable.filter(result => result.name === figures[0].name);
    if (own.length === 0) return [];
    const sources = distinct(figures.map(figure => figure.source));
    const told = ['name', 'device', 'dtype', 'batch'];
    const names = tellApart(own, told);
    const fastestFirst = rows => rows.sort((a, b) => b.value - a.value);
    const measured = own.map(result => ({
      group: 'Measured', label: joined([...told.slice(1).map(key => result.facets.get(key)), names.of(result)]),
      value: result.items_per_second * (result.seconds.median / result.seconds.mean), color: colorOf(result),
      marks: result.marks, tip: fullName(result)}));
    const published = figures.map(figure => ({
      group: 'Published', value: figure.items_per_second, color: 'neutral',
      text: `${grouping.format(figure.items_per_second)} ${own[0].speed.unit.name}`,
      label: joined([figure.device, figure.dtype, `batch ${figure.batch}`, figure.cap_unknown && 'cap unknown',
                     figure.power_cap_watts && `${figure.power_cap_watts} W cap`]),
      detail: joined([figure.watts && `${figure.watts} W`, `published [${sources.indexOf(figure.source) + 1}]`])}));
    const otherBatch = own.some(result => figures.every(figure => figure.batch !== result.batch));
    // However many of the user's there are, the published ones are on the first page.
    const rows = [...fastestFirst(measured).slice(0, usualRows), ...fastestFirst(published), ...measured.slice(usualRows)];
    return [{draw: drawBars, title: `${own[0].name}, beside published figures`, unit: own[0].speed.unit, rows,
             about: names.common && `Measured with ${names.common}`, limit: usualRows + published.length,
             notes: ['All are mean rates. Published figures come from other software, and flopwatch did not measure them.',
                     otherBatch && 'The batches differ, and a small batch is slower for each item.',
                     ...sources.map((source, i) => `[${i + 1}] ${source}.`)]}];
  });
}
