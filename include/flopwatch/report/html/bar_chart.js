// Horizontal bars from zero, on one axis.

// A chart has a `unit` and `rows`, and may have a `legend` and a `reference` value. A row has a `label`, a `value` and
// a `color`. It may have a `group`, an interval from `low` to `high`, `parts` that add up to its value, a `detail`,
// `marks`, a `tip`, and a `thickness` in pixels. A `bound` is drawn as an outline.
function drawBars(sheet, chart, rows) {
  const valueText = row => (row.bound ? '\u2264 ' : '') + (row.text ?? chart.unit.text(row.value));
  const marksText = row => joined(row.marks ?? []);
  const tailWidth = row => 8 + textWidth(valueText(row), {bold: true}) +
      sum([row.detail, marksText(row)].filter(Boolean).map(text => 7 + textWidth(text)));
  const labelWidth = highest(rows.map(row => textWidth(row.label)));
  // Labels stand to the left where they fit, and otherwise each above its bar.
  const beside = labelWidth <= sheet.width * (sheet.width < 520 ? 0.25 : 0.42);
  const left = beside && labelWidth > 0 ? labelWidth + 12 : 1;
  const room = sheet.width - left;
  const reach = row => Math.max(row.value, Number.isFinite(row.high) ? row.high : 0);
  // An interval can be far wider than every bar. It then runs off the axis, and does not shrink them all.
  const most = Math.max(Math.min(highest(rows.map(reach)), 2 * highest(rows.map(row => row.value))), chart.reference ?? 0);
  const scale = linearScale(0, most, room < 450 ? 4 : 6);
  const share = value => Math.min(1, scale.place(value));
  const longestWith = tail => Math.min(room - 16, lowest(rows.map(row => (room - tail(row)) / share(reach(row)))));
  const tailsFit = longestWith(tailWidth) >= 0.6 * room;
  const length = tailsFit ? longestWith(tailWidth) : longestWith(row => 8 + textWidth(valueText(row), {bold: true}));
  const x = value => left + Math.max(length, 40) * share(value);

  sheet.legend(chart.legend ?? []);
  const grid = shape('g');
  sheet.add(grid);
  const rules = (from, to) => {
    grid.append(...scale.ticks.map(tick => line(x(tick), from, x(tick), to, tick ? 'grid' : 'neutral')));
    if (chart.reference) grid.append(line(x(chart.reference), from, x(chart.reference), to, 'faint', {role: 'reference'}));
  };
  for (const [number, row] of rows.entries()) {
    if (row.group && row.group !== rows[number - 1]?.group) {
      if (number > 0) sheet.y += 9;
      sheet.paragraph(row.group, {bold: true, size: 13, role: 'group'}, 3);
      sheet.y += 2;
    }
    const node = shape('g', {role: 'row'}, tooltip(barTip(row, chart.unit, valueText(row))));
    sheet.add(node);
    if (!beside) sheet.paragraph(row.label, {role: 'name'}, 3, node);
    const height = Math.max(row.thickness ?? 0, 15) + 7;
    const middle = sheet.y + height / 2;
    rules(sheet.y, sheet.y + height);
    if (beside) node.append(label(row.label, left - 10, middle + 4, {anchor: 'end', role: 'name'}));
    node.append(...barShapes(row, x, middle, scale.place(reach(row)) > 1 + 1e-6));
    sheet.y += height;

    const tail = [[valueText(row), {bold: true, role: 'value'}], [row.detail, {fill: 'faint', role: 'detail'}],
                  [marksText(row), {fill: 'caution', role: 'marks'}]].filter(([text]) => text);
    let at = x(reach(row)) + 7;
    const inline = at - 8 + tailWidth(row) <= sheet.width + 0.5 ? tail.length : 1;
    for (const [text, style] of tail.slice(0, inline)) {
      const width = textWidth(text, style);
      node.append(shape('rect', {x: at - 3, y: middle - 7, width: width + 7, height: 14, fill: 'paper'}),
                  label(text, at, middle + 4, style));
      at += width + 7;
    }
    for (const [text, style] of tail.slice(inline)) {
      const below = new Sheet(room);
      below.paragraph(text, {...style, size: 11});
      below.root.setAttribute('transform', `translate(${left.toFixed(2)} ${sheet.y - 2})`);
      node.append(below.root);
      sheet.y += below.y;
    }
    if (!beside) sheet.y += 4;
  }
  const {factor, name} = chart.unit.scaled(most);
  const last = highest(scale.ticks) / factor;
  sheet.add(...scale.ticks.map(tick => label(tickText(tick / factor, last), x(tick), sheet.y + 14,
      {size: 11, fill: 'faint', anchor: x(tick) < 6 ? 'start' : 'middle', role: 'x-tick'})));
  const caption = wrapped(joined([chart.axis, name]), room, {size: 11}, 1)[0];
  sheet.add(label(caption, left + Math.max(length, textWidth(caption, {size: 11})) / 2, sheet.y + 30,
                  {size: 11, fill: 'faint', anchor: 'middle', role: 'x-unit'}));
  sheet.y += 35;
}

function barTip(row, unit, value) {
  const interval = row.high !== undefined && `95% interval ${unit.text(row.low)} to ${unit.text(row.high)}`;
  const parts = (row.parts ?? []).map(part => `${part.name} ${unit.text(part.value)}`);
  return `${row.tip ?? row.label}: ${joined([value, interval, ...parts])}`;
}

function barShapes(row, x, middle, runsOff) {
  const height = row.thickness ?? 15;
  const paint = color => (row.bound ? {stroke: 'faint', 'stroke-width': 1.5, 'stroke-dasharray': '4 2'} : {fill: color});
  let start = 0;
  const shapes = (row.parts ?? [row]).map(({value, color}) => {
    const from = x(start);
    start += value;
    return shape('rect', {role: 'bar', x: from, y: middle - height / 2, width: x(start) - from, height, ...paint(color)});
  });
  if (row.high === undefined) return shapes;
  const [low, high] = [x(row.low), x(row.high)];
  const end = runsOff ? shape('path', {d: `M${high - 4} ${middle - 4}l4 4l-4 4`, stroke: 'ink'})
                      : line(high, middle - 4, high, middle + 4, 'ink');
  return [...shapes, line(low, middle, high, middle, 'ink', {role: 'interval'}), line(low, middle - 4, low, middle + 4, 'ink'), end];
}
