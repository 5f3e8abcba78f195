// Points and lines on two axes.

// A chart has axes `x` and `y`, each with a `title`, a `scale(tickCount)` and perhaps a `factor` that its ticks are
// divided by. Each of its `series` has a `color` and `points`, which a `line` may join. A point has `x` and `y`, and may
// have an interval, a `tip`, a `number` to stand beside it, and a value that it is `countedAs`. `guides` are lines
// through points, and a `band` is a range of y.
function drawPoints(sheet, chart) {
  const tickStyle = {size: 11, fill: 'faint'};
  const height = chart.height ?? (sheet.width < 520 ? 200 : 290);
  const yScale = chart.y.scale(height < 160 ? 3 : 5);
  const textOn = (axis, scale) => tick => {
    const factor = axis.factor ?? 1;
    return tickText(tick / factor, axis.logarithmic ? tick / factor : highest(scale.ticks) / factor);
  };
  const yText = textOn(chart.y, yScale);
  const left = 8 + highest([10, ...yScale.ticks.map(tick => textWidth(yText(tick), tickStyle))]);
  const right = sheet.width - 14;
  const xScale = chart.x.scale(right - left < 450 ? 4 : 8);
  sheet.legend(chart.legend ?? []);
  sheet.paragraph(chart.y.title, {...tickStyle, role: 'y-unit'}, 1);
  const top = sheet.y + 10;
  const bottom = top + height;
  const x = value => left + (right - left) * xScale.place(value);
  const y = value => bottom - height * Math.max(0, Math.min(1, yScale.place(value)));

  if (chart.band) {
    const [low, high] = chart.band.map(y);
    sheet.add(shape('rect', {role: 'band', x: left, y: high, width: right - left, height: low - high, fill: 'neutral', opacity: 0.35}));
  }
  for (const tick of yScale.ticks) {
    sheet.add(line(left, y(tick), right, y(tick), 'grid', {role: 'y-rule'}),
              label(yText(tick), left - 6, y(tick) + 4, {...tickStyle, anchor: 'end', role: 'y-tick'}));
  }
  let free = -Infinity;
  for (const tick of xScale.ticks) {
    const text = textOn(chart.x, xScale)(tick);
    const half = textWidth(text, tickStyle) / 2;
    if (x(tick) - half < free || x(tick) + half > sheet.width) continue;
    free = x(tick) + half + 8;
    sheet.add(line(x(tick), chart.y.logarithmic ? top : bottom, x(tick), bottom + 4, chart.y.logarithmic ? 'grid' : 'neutral'),
              label(text, x(tick), bottom + 17, {...tickStyle, anchor: 'middle', role: 'x-tick'}));
  }
  sheet.add(line(left, bottom, right, bottom, 'neutral'),
            label(wrapped(chart.x.title, right - left, tickStyle, 1)[0], (left + right) / 2, bottom + 33,
                  {...tickStyle, anchor: 'middle', role: 'x-unit'}));
  const path = points => points.map(point => `${x(point.x).toFixed(2)},${y(point.y).toFixed(2)}`).join(' ');
  for (const {points, dashed, role} of chart.guides ?? [])
    sheet.add(shape('polyline', {role, points: path(points), ...guideStyle(dashed)}));
  for (const series of chart.series) {
    sheet.add(shape('g', {role: 'series'},
        series.line && shape('polyline', {role: 'line', points: path(series.points), stroke: series.color,
                                          'stroke-width': series.line, 'stroke-linejoin': 'round'}),
        series.radius !== 0 && series.points.flatMap(point => pointShapes(point, series, x, y))));
  }
  const places = chart.series.flatMap(series => series.points).filter(point => point.number);
  sheet.add(...numberLabels(places.map(point => ({x: x(point.x), y: y(point.y), text: `${point.number}`}))));
  sheet.y = bottom + (chart.key?.length > 0 ? 44 : 38);
  for (const text of chart.key ?? []) sheet.paragraph(text, {role: 'key'}, 3);
}

const guideStyle = dashed => ({stroke: dashed ? 'faint' : 'ink', 'stroke-width': dashed ? 1 : 1.5,
                               'stroke-dasharray': dashed ? '5 4' : undefined});
const guideSign = (dashed, rise = 0) => (x, y) => shape('line', {x1: x - 8, y1: y + rise, x2: x + 8, y2: y - rise, ...guideStyle(dashed)});
const dotSign = color => (cx, cy) => shape('circle', {cx, cy, r: 4.5, fill: color});

function pointShapes(point, {color, radius = 4}, x, y) {
  const [cx, cy] = [x(point.x), y(point.y)];
  const shapes = [];
  if (point.high !== undefined) {
    const [low, high] = [y(point.low), y(point.high)];
    shapes.push(line(cx, low, cx, high, color, {role: 'interval'}), line(cx - 4, low, cx + 4, low, color),
                line(cx - 4, high, cx + 4, high, color));
  }
  if (point.countedAs) {
    shapes.push(line(cx, cy, cx, y(point.countedAs), color, {opacity: 0.4}),
                shape('circle', {role: 'counted', cx, cy: y(point.countedAs), r: 2.5, fill: 'paper', stroke: color}));
  }
  return [...shapes, shape('circle', {role: 'point', cx, cy, r: radius, fill: color, stroke: 'paper', 'stroke-width': 0.75},
                           tooltip(point.tip))];
}

// Each number takes the nearest free place around its point, with a line to the point if that is far.
function numberLabels(points) {
  const taken = [...points];
  const isFree = place => taken.every(other => Math.abs(other.x - place.x) > 11 || Math.abs(other.y - place.y) > 10.5);
  return points.flatMap(point => {
    const around = [12, 26, 40].flatMap(reach => [[0, 1], [1, 0], [-1, 0], [1, 1], [-1, 1], [0, -1]].map(
        ([across, down]) => ({x: point.x + across * reach, y: point.y + down * reach, reach})));
    const place = around.find(isFree) ?? around[0];
    taken.push(place);
    const towards = distance => {
      const share = distance / Math.hypot(place.x - point.x, place.y - point.y);
      return [(place.x - point.x) * share, (place.y - point.y) * share];
    };
    const [[x1, y1], [x2, y2]] = [towards(5), towards(7)];
    return [place.reach > 12 && line(point.x + x1, point.y + y1, place.x - x2, place.y - y2, 'neutral'),
            label(point.text, place.x, place.y + 4, {size: 11, bold: true, anchor: 'middle', role: 'number'})].filter(Boolean);
  });
}

// An axis of plain steps, with the prefix that suits its largest value.
function linearAxis(unit, least, most, title) {
  const {factor, name} = unit.scaled(most);
  return {title: joined([title, name]), factor, scale: tickCount => linearScale(least, most, tickCount)};
}
