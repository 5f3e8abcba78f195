// The page's sections, its filter, and its start.

// Each gives charts, of which `first` are shown at once, or else its own content. One that gives nothing is left out.
const sections = [
  {id: 'throughput', title: 'Throughput', charts: throughputCharts, first: 12},
  {id: 'published', title: 'Published figures', charts: publishedCharts, first: 8},
  {id: 'speedups', title: 'Speed-ups', charts: speedupCharts, first: 3},
  {id: 'scaling', title: 'Scaling', charts: scalingCharts, first: 6},
  {id: 'generation', title: 'Prefill and decode', charts: generationCharts, first: 3},
  {id: 'energy', title: 'Energy', charts: energyCharts, first: 6},
  {id: 'mlp', title: 'MLP study', charts: studyCharts, first: 10},
  {id: 'roofline', title: 'Roofline', charts: rooflineCharts, first: 6},
  {id: 'sweeps', title: 'Sweeps', charts: allSweepCharts, first: 6},
  {id: 'layers', title: 'Time by layer', charts: layerCharts, first: 4},
  {id: 'samples', title: 'Samples', charts: sampleCharts, first: 6},
  {id: 'results', title: 'Results', content: resultsContent},
  {id: 'warnings', title: 'Warnings', content: warningsContent},
  {id: 'machines', title: 'Machines', content: machinesContent},
];

// All widths are read first, since reading one after a change lays out the page again.
function redrawAll(widthOf = figure => figure.plotWidth()) {
  const figures = [...document.querySelectorAll('figure')];
  const widths = figures.map(widthOf);
  for (const [i, figure] of figures.entries()) figure.redraw(false, widths[i]);
}

// Puts the first items into `parent`, and gives a button that adds more of them.
function paged(parent, items, nodeOf, first, noun) {
  let shown = 0;
  const show = count => {
    for (const item of items.slice(shown, shown + count)) parent.append(nodeOf(item));
    shown = Math.min(items.length, shown + count);
    rest.hidden = shown === items.length;
    rest.firstChild.textContent = `${grouping.format(shown)} of ${counted(items.length, noun)} shown. `;
  };
  const rest = element('p', {class: 'rest'}, element('span'), button('Show more', () => {
    show(Math.max(4 * first, shown));
    redrawAll();
  }));
  rest.showUpTo = count => show(Math.max(0, count - shown));
  show(first);
  return rest;
}

function chartsContent(section, results) {
  const charts = section.charts(results);
  if (charts.length === 0) return [];
  for (const [number, chart] of charts.entries()) {
    chart.name = `${section.id}-${number + 1}`;
    chart.half &&= Boolean(charts[number - 1]?.half || charts[number + 1]?.half);
  }
  const grid = element('div', {class: 'charts'});
  return [grid, paged(grid, charts, figureOf, section.first, 'chart')];
}

function showSections(results, nav, main) {
  nav.replaceChildren();
  main.replaceChildren();
  for (const section of sections) {
    const content = section.charts ? chartsContent(section, results) : section.content(results);
    if (content.length === 0) continue;
    nav.append(element('a', {href: `#${section.id}`}, section.title));
    main.append(element('section', {id: section.id}, element('h2', {}, section.title), content));
  }
  if (results.length === 0)
    main.prepend(element('p', {class: 'empty'}, data.results.length > 0 ? 'No result matches the filter.' : 'There are no results.'));
  redrawAll();
}

function summaryOf(results) {
  const devices = distinct(results.map(result => result.device).filter(Boolean));
  const where = devices.length > 3 ? counted(devices.length, 'device') : devices.join(', ');
  const count = test => results.filter(test).length;
  const troubles = [[count(result => result.status === 'failed'), 'failed'], [count(result => result.status === 'skipped'), 'skipped'],
                    [count(result => result.warnings.length > 0), 'with warnings']].filter(([number]) => number > 0);
  return [`${joined([counted(results.length, 'result'), where], ' on ')}. `,
          troubles.length > 0 && element('a', {href: '#warnings', class: troubles[0][1] === 'failed' ? 'failed' : 'caution'},
              troubles.map(([number, what]) => `${grouping.format(number)} ${what}`).join(', '))].filter(Boolean);
}

function start() {
  const [summary, nav, main] = [element('p', {class: 'summary'}), element('nav'), element('main')];
  const filter = element('input', {type: 'search', placeholder: 'Filter by model, device, type or label',
                                   'aria-label': 'Filter the results'});
  const show = () => {
    const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
    const results = data.results.filter(result => words.every(word => {
      result.searched ??= `${fullName(result)} ${result.source.title}`.toLowerCase();
      return result.searched.includes(word);
    }));
    summary.replaceChildren(element('span', {}, words.length > 0 && `Filtered by "${filter.value.trim()}": `, summaryOf(results)));
    showSections(results, nav, main);
  };
  let timer;
  filter.addEventListener('input', () => {
    clearTimeout(timer);
    timer = setTimeout(show, 200);
  });
  document.title = printable(data.title ?? document.title);
  document.head.append(element('style', {}, darkRules()));
  document.body.append(element('header', {}, element('h1', {}, document.title), summary, nav, data.results.length > 12 && filter), main);
  show();

  let printing = false;
  addEventListener('resize', () => printing || redrawAll());
  addEventListener('beforeprint', () => {
    printing = true;
    // Paper has no buttons, and a warning must not stay behind one. The lists of warnings are three deep.
    for (let depth = 0; depth < 3; ++depth)
      for (const rest of document.querySelectorAll('.card .rest:not([hidden])')) rest.showUpTo(500);
    redrawAll(figure => (figure.classList.contains('half') ? 340 : 720));
  });
  addEventListener('afterprint', () => {
    printing = false;
    redrawAll();
  });
}

start();
