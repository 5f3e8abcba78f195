// The table of results, the warnings and the machines.

function intervalText({median, low, high}) {
  const share = end => (100 * Math.abs(end / median - 1)).toFixed(1);
  return hasInterval({median, low, high}) ? `\u2212${share(low)}% +${share(high)}%` : 'n/a';
}

function resultsContent(results) {
  if (results.length === 0) return [];
  const names = tellApart(results, ['name']);
  const columns = [
    ['throughput', ({speed, bounded}) => speed && !speed.isTime && (bounded ? '\u2264 ' : '') + speed.unit.text(speed.value)],
    ['median', result => result.timed && units.seconds.text(result.seconds.median)],
    ['95% interval', result => result.timed && intervalText(result.seconds)],
    ['of roof', ({timed, roofline}) => timed && positive(roofline?.fraction) && `${percent(roofline.fraction)} ${roofName(roofline)}`],
    ['memory', result => positive(result.peak_memory_bytes) && units.bytes.text(result.peak_memory_bytes)],
    ['power', result => hasPower(result) && units.watts.text(result.energy.watts) + (result.energy.assumed ? ' assumed' : '')],
    ['check', result => result.check && (result.check.passed ? 'passed' : 'failed')],
  ].filter(([, cellOf]) => results.some(cellOf));
  const rowOf = result => element('tr', {},
      element('td', {title: joined([result.id, result.implementation], '; ')}, result.name, ' ',
              element('span', {class: result.status === 'failed' ? 'failed' : 'caution'},
                      joined([result.status !== 'ok' && result.status, ...result.marks])),
              element('small', {}, names.of(result))),
      columns.map(([, cellOf]) => element('td', {}, cellOf(result))));
  const body = element('tbody');
  const head = element('thead', {}, element('tr', {}, ['result', ...columns.map(([name]) => name)].map(name => element('th', {}, name))));
  return [element('div', {class: 'card'}, names.common && element('p', {class: 'about'}, names.common),
                  element('div', {class: 'scroll', tabindex: 0}, element('table', {}, head, body)),
                  paged(body, results, rowOf, 30, 'result'))];
}

// Each text stands once, over the results that have it, and texts that differ only in their figures stand together.
// Failures come first.
function warningsContent(results) {
  const remarks = [
    ...['failed', 'skipped'].flatMap(status => results.filter(result => result.status === status).map(
        result => ({result, kind: status, text: result.reason ?? 'no reason was recorded'}))),
    ...results.flatMap(result => distinct(result.warnings).map(text => ({result, kind: 'warning', text}))),
    ...results.filter(result => result.energy_reason).map(result => ({result, kind: 'no energy', text: result.energy_reason}))];
  if (remarks.length === 0) return [];
  const names = tellApart(results, ['name']);
  const messageOf = same => {
    const {kind, text} = same[0];
    const whose = element('ul', {class: 'whose'});
    const nameOf = ({result}) => element('li', {}, joined([result.name, names.of(result)]));
    return element('div', {class: 'message'}, element('span', {class: kind === 'failed' ? 'failed' : 'caution'}, `${kind}: `),
                   text, whose, paged(whose, same, nameOf, 3, 'result'));
  };
  const itemOf = alike => {
    const messages = element('div');
    const first = alike[0].kind === 'failed' ? 10 : 2;
    return element('li', {}, messages, paged(messages, groupBy(alike, ({text}) => text), messageOf, first, 'such message'));
  };
  const formOf = ({kind, text}) => [kind, text.replace(/\d[\d.]*( [mun\u00b5]?s\b)?/g, '0')];
  const list = element('ul');
  return [element('div', {class: 'card'}, list, paged(list, groupBy(remarks, formOf), itemOf, 30, 'kind'))];
}

function machinesContent(results) {
  // The machine that worked out an estimate has no part in it.
  const resultsOf = new Map(groupBy(results.filter(result => !result.upper_bound), result => result.file).map(own => [own[0].source, own]));
  const files = data.files.filter(file => resultsOf.has(file) || data.results.length === 0);
  const pairs = (list, between) => list?.map(pair => pair.join(between)).join(', ');
  const cardOf = alike => {
    const {machine} = alike[0];
    const ran = alike.flatMap(file => resultsOf.get(file) ?? []).filter(result => result.timed && result.device !== machine.cpu);
    const devices = distinct(ran.map(
        result => joined([result.device, positive(result.device_memory_bytes) && `(${units.bytes.text(result.device_memory_bytes)})`], ' ')));
    const fields = [
      ['devices', devices.join(', ')], ['CPUs', machine.cpu && `${machine.cpus}`], ['instructions', machine.instruction_sets],
      ['memory', positive(machine.memory_bytes) && units.bytes.text(machine.memory_bytes)], ['system', machine.os],
      ['compiler', joined([machine.compiler, machine.compiler_flags], ' ')], ['build', machine.build], ['flopwatch', machine.flopwatch],
      ['libraries', pairs(machine.libraries, ' ')], ['environment', pairs(machine.environment, '=')],
      ['files', alike.some(file => file.name || data.files.length > 1) && alike.map(file => file.title).join(', ')]];
    return element('div', {class: machines.length > 1 ? 'card half' : 'card'}, element('h3', {}, machine.cpu ?? 'Not recorded'),
        element('dl', {}, fields.filter(([, text]) => text).flatMap(([name, text]) => [element('dt', {}, name), element('dd', {}, text)])));
  };
  const machines = groupBy(files, file => file.machine);
  const grid = element('div', {class: 'charts'});
  return machines.length === 0 ? [] : [grid, paged(grid, machines, cardOf, 12, 'machine')];
}
