// A chart with its heading and notes, on the page and as a file.

// A chart has a `title` and a function to `draw` it. It may have a line `about` all that it shows, `notes`, and a
// `limit` on the rows that are shown at first. Of many charts few are seen, so one may leave any of these to a function,
// `details`.
const usualRows = 30;
const shownRows = chart => chart.rows?.slice(0, chart.limit ?? usualRows);

function notesOf(chart) {
  const rows = shownRows(chart) ?? [];
  const marks = distinct([...(chart.marks ?? []), ...rows.flatMap(row => row.marks ?? [])]);
  const cut = rows.length < (chart.rows?.length ?? 0);
  return [cut && `These are the first ${grouping.format(rows.length)} of ${counted(chart.rows.length, 'row')}.`,
          ...(chart.notes ?? []), ...marks.map(mark => markMeanings.get(mark))].filter(Boolean);
}

function svgOf(chart, sheet, margin) {
  const [width, height] = [sheet.width + 2 * margin, Math.ceil(sheet.y) + 2 * margin];
  return shape('svg', {viewBox: `${-margin} ${-margin} ${width} ${height}`, width, height, 'font-family': fontFamily,
                       'aria-label': joined([chart.title, chart.about], ': ')},
               margin > 0 && shape('rect', {x: -margin, y: -margin, width, height, rx: 6, fill: 'paper'}), sheet.root);
}

// A file that stands alone has the heading and the notes in it, and the same size from any screen.
function svgFile(chart) {
  const sheet = new Sheet(760);
  sheet.paragraph(chart.title, {size: 16, bold: true});
  sheet.paragraph(chart.about ?? '', {fill: 'faint'});
  sheet.y += 12;
  chart.draw(sheet, chart, shownRows(chart));
  sheet.y += 4;
  for (const note of notesOf(chart)) sheet.paragraph(note, {size: 11, fill: 'faint'}, 8);
  const svg = svgOf(chart, sheet, 20);
  svg.prepend(shape('style', {}, darkRules()));
  return `${new XMLSerializer().serializeToString(svg)}\n`;
}

function download(name, text) {
  const address = URL.createObjectURL(new Blob([text], {type: 'image/svg+xml'}));
  element('a', {href: address, download: name}).click();
  setTimeout(() => URL.revokeObjectURL(address), 60000);
}

function button(text, action, attributes = {}) {
  const node = element('button', {type: 'button', ...attributes}, text);
  node.addEventListener('click', action);
  return node;
}

// It is drawn once it is on the page, at the width that it has there, so that text keeps its size.
function figureOf(chart) {
  Object.assign(chart, chart.details?.());
  const plot = element('div', {class: 'plot'});
  const notes = element('p', {class: 'notes'});
  const more = button('Show more rows', () => {
    chart.limit = shownRows(chart).length + 500;
    figure.redraw(true);
  }, {class: 'more'});
  const save = button('Save SVG', () => download(`${chart.name}.svg`, figure.svgFile()),
                      {class: 'save', 'aria-label': `Save as SVG: ${chart.title}`});
  const figure = element('figure', {id: chart.name, class: chart.half ? 'half' : undefined},
      element('figcaption', {}, element('h3', {}, chart.title), save, chart.about && element('p', {class: 'about'}, chart.about)),
      plot, notes, more);
  figure.svgFile = () => svgFile(chart);
  let drawnWidth = 0;
  figure.plotWidth = () => Math.max(plot.clientWidth, 240);
  figure.redraw = (always, width = figure.plotWidth()) => {
    if (!always && width === drawnWidth) return;
    drawnWidth = width;
    const sheet = new Sheet(width);
    chart.draw(sheet, chart, shownRows(chart));
    plot.replaceChildren(svgOf(chart, sheet, 0));
    notes.textContent = printable(notesOf(chart).join(' '));
    more.hidden = shownRows(chart)?.length === chart.rows?.length;
  };
  return figure;
}
