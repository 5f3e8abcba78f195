// Throughput against the number of ranks.

const rankCount = result => result.parallel?.ranks?.length || 1;

// One line for each split, from the result of one rank where there is one, and else from the runs' own baseline.
function scalingChart(members) {
  const {unit} = members[0].speed;
  const several = members.filter(result => rankCount(result) > 1);
  const alone = members.findLast(result => rankCount(result) === 1);
  const base = alone?.speed ?? {value: several.map(result => result.parallel.one_rank_items_per_second).find(positive)};
  const first = base.value ? [{...base, x: 1, y: base.value, tip: `1 rank: ${unit.text(base.value)}`}] : [];
  const splits = groupBy(several, result => result.parallel.split);
  const series = splits.map((line, i) => ({
    color: seriesColor(i), line: 1.75, radius: 4,
    points: [...first, ...line.map(result => ({
      ...result.speed, x: rankCount(result), y: result.speed.value,
      tip: joined([`${fullName(result)}: ${unit.text(result.speed.value)}`,
                   base.value && `efficiency ${percent(result.speed.value / rankCount(result) / base.value)}`])}))].sort((a, b) => a.x - b.x)}));
  const points = series.flatMap(one => one.points);
  const xs = distinct([1, ...points.map(point => point.x)]).sort((a, b) => a - b);
  const most = xs.at(-1);
  const guides = first.map(() => ({role: 'ideal', dashed: true, points: xs.map(x => ({x, y: x * base.value}))}));
  const top = highest([...points.map(point => point.y), ...guides.map(guide => guide.points.at(-1).y)]);
  const efficiencies = first.length === 0 ? [] : splits.map((line, i) => {
    const last = series[i].points.at(-1);
    return `${line[0].parallel.split}, ${last.x} ranks: ${percent(last.y / last.x / base.value)} of ideal.`;
  });
  return {
    draw: drawPoints, title: `${members[0].name}, by ranks`, series, guides, half: true, height: 220,
    about: textOf(facetsWithout(members[0], ['name', '=ranks', '=parallel', 'cap', 'label'])),
    marks: distinct(members.flatMap(result => result.marks)),
    legend: [...splits.map((line, i) => ({text: line[0].parallel.split, sign: dotSign(seriesColor(i))})),
             ...guides.map(() => ({text: 'ideal', sign: guideSign(true)}))],
    x: {title: 'ranks', scale: () => ({...linearScale(0, most, 4), ticks: xs})}, y: linearAxis(unit, 0, top),
    notes: [efficiencies.join(' '), first.length === 0 && 'Add a result of one rank with the same threads, to see the efficiency.',
            first.length > 0 && !alone && 'One rank is the baseline that a run was set against.']};
}

function scalingCharts(results) {
  const rated = results.filter(result => result.timed && positive(result.items_per_second));
  return groupBy(rated, result => [keyWithout(result, '=ranks', '=parallel', 'cap', 'label'), result.source.machine.cpu])
      .filter(members => members.some(result => rankCount(result) > 1)).map(scalingChart);
}
