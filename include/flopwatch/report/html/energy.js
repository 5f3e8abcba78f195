// Power and energy, and the five charts of the tabular MLP study.

const hasPower = result => result.timed && positive(result.energy?.watts);
const energyMarks = result => [...result.marks, ...(result.energy.assumed ? ['assumed watts'] : [])];

// Sensors cover different parts of a machine, so every chart of energy says which were read.
function sensorNote(results) {
  const sensors = distinct(results.filter(result => !result.energy.assumed).map(
      ({device, energy}) => joined([joined([energy.source ?? 'unnamed', energy.scope && `(${energy.scope})`], ' '), device], ' on ')));
  const more = sensors.length > 6 ? `; and ${sensors.length - 6} more` : '';
  return sensors.length > 0 && `Sensor: ${sensors.slice(0, 6).join('; ')}${more}. Idle power is not subtracted.`;
}

function energyCharts(results) {
  const powered = results.filter(hasPower);
  if (powered.length === 0) return [];
  const efficiencies = byFamily(powered.filter(result => positive(result.energy.items_per_joule))).map(family => {
    const items = family[0].item_unit ?? 'items';
    return {...barsByWorkload(family, result => ({value: result.energy.items_per_joule, marks: energyMarks(result),
                                                  detail: `${units.joules.text(1 / result.energy.items_per_joule)} each`})),
            title: `${familyOf(family[0])}, ${items} per joule`, unit: unitOf(`${items}/J`), notes: [sensorNote(family)]};
  });
  const power = barsByWorkload(powered, result => ({
    value: result.energy.watts, marks: energyMarks(result),
    detail: joined([['peak', result.energy.peak_watts], ['idle', result.energy.idle_watts]].map(
        ([name, watts]) => positive(watts) && `${name} ${units.watts.text(watts)}`))}));
  return [...efficiencies, {...power, title: 'Mean power', unit: units.watts, limit: 15, notes: [sensorNote(powered)]}];
}

// The first that is known, and where it is from.
function peakOf(result) {
  const [value, source] = [[result.roofline?.peak_flops_per_second, 'device attributes'], [result.sheet_flops_per_second, 'data sheet'],
                           [result.roofline?.flops_per_second, 'measured roof']].find(([rate]) => positive(rate)) ?? [];
  return {tflops: value / 1e12, source};
}

// The study times 100 epochs as a whole, so its figures come from the mean epoch.
function studyFigures(result) {
  const seconds = 100 * result.seconds.mean;
  const epochs = result.sample_count;
  return {seconds, watts: result.energy?.watts, perMinute: 60 / result.seconds.mean, ...peakOf(result),
          scaled: epochs === 100 ? [] : [epochs > 0 ? `scaled from ${counted(epochs, 'epoch')}` : 'scaled']};
}

function studyChartsOf(runs) {
  const names = tellApart(runs, ['name']);
  const figures = new Map(runs.map(result => [result, studyFigures(result)]));
  const chartOf = (title, unit, members, figureOf, notes) => (members.length === 0 ? [] : [{
    draw: drawBars, title, unit, notes, about: joined([runs[0].name, names.common]),
    rows: members.map(result => ({label: names.of(result), color: colorOf(result), marks: result.marks, tip: fullName(result),
                                  ...figureOf(figures.get(result), result)}))}]);
  const powered = runs.filter(hasPower);
  const rated = runs.filter(result => figures.get(result).source);
  const mostWatts = highest(powered.map(result => result.energy.watts));
  const wattHours = unitOf('Wh');
  const scaledNote = powered.some(result => figures.get(result).scaled.length > 0) &&
      'A scaled figure is 100 times the mean epoch of a run that had another number of them.';
  const peakNote = 'The peak follows from the device\'s attributes, or else its data sheet. Without either it is the ' +
                   'measured roof, which is lower, and so flatters the rate for each TFLOP/s.';
  return [
    ...chartOf('Time and power for 100 epochs', units.seconds, powered, ({seconds, watts, scaled}, result) => ({
      value: seconds, thickness: 64 * watts / mostWatts, marks: [...energyMarks(result), ...scaled],
      text: `${units.seconds.text(seconds)} \u00d7 ${units.watts.text(watts)}`}),
      ['The width is the time and the height is the mean power, so the area is the energy.', scaledNote, sensorNote(powered)]),
    ...chartOf('Energy for 100 epochs', wattHours, powered, ({seconds, watts, scaled}, result) => (
      {value: seconds * watts / 3600, marks: [...energyMarks(result), ...scaled]}), ['Shorter is better.', scaledNote]),
    ...chartOf('Epochs per minute', unitOf('epochs/min'), runs, ({perMinute}) => ({value: perMinute}),
               ['From the mean time of an epoch, as in the study. The command\'s table has the median.']),
    ...chartOf('Peak arithmetic', unitOf('TFLOP/s'), rated, ({tflops, source}) => ({value: tflops, detail: source}), [peakNote]),
    ...chartOf('Epochs per minute for each TFLOP/s of the peak', unitOf('epochs/min per TFLOP/s'), rated,
               ({perMinute, tflops, source}) => ({value: perMinute / tflops, text: short(perMinute / tflops), detail: source}), [])];
}

// Epochs of another table or another network are other work, and get charts of their own.
function studyCharts(results) {
  const runs = results.filter(result => result.timed && positive(result.epochs_per_minute) && positive(result.seconds.mean));
  return groupBy(runs, result => [result.name, result.flops, result.settings.get('rows')]).flatMap(studyChartsOf);
}
