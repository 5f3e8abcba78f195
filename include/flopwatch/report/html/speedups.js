// One result's speed over another's, for the same work.

// As unpaired_speedup: the two were timed apart, so the ratio has no interval and no verdict.
function speedupOver(baseline, candidate) {
  const [over, under] = candidate.speed.isTime ? [baseline.speed, candidate.speed] : [candidate.speed, baseline.speed];
  return over.value / under.value;
}

// Lists of the results that are the same work on the same machine, but for these facets.
function alikeBut(results, ...keys) {
  return groupBy(results.filter(result => result.timed),
                 result => [keyWithout(result, ...keys), result.source.machine.cpu, result.speed.unit.name]);
}

// Sets each result that is not of the baselines' kind against the one of them in its own file, or else the first.
function pairsWith(alike, isBaseline) {
  const baselines = alike.filter(isBaseline);
  const byFile = new Map([...baselines].reverse().map(baseline => [baseline.file, baseline]));
  return alike.filter(result => !isBaseline(result)).map(candidate => {
    const baseline = byFile.get(candidate.file) ?? baselines[0];
    return [candidate, {baseline, where: byFile.size > 1 && ` of ${baseline.source.title}`}];
  });
}

function speedupChart(title, pairs, told, sideOf) {
  if (pairs.size === 0) return [];
  const candidates = [...pairs.keys()];
  const versus = result => `${sideOf(result)} over ${sideOf(pairs.get(result).baseline)}${pairs.get(result).where || ''}`;
  const sameVersus = distinct(candidates.map(versus)).length === 1;
  const chart = barsByWorkload(candidates, candidate => {
    const {baseline} = pairs.get(candidate);
    const measured = [candidate, baseline].every(result => positive(result.energy?.joules) && !result.energy.assumed) &&
        ['source', 'scope'].every(field => candidate.energy[field] === baseline.energy[field]);
    return {value: speedupOver(baseline, candidate), marks: distinct([...candidate.marks, ...baseline.marks]),
            detail: joined([measured && `${units.times.text(candidate.energy.joules / baseline.energy.joules)} the energy`])};
  }, told, result => !sameVersus && versus(result));
  return [{...chart, title, unit: units.times, reference: 1, axis: 'speed-up',
           about: joined([sameVersus && versus(candidates[0]), chart.about], '; '),
           notes: ['The two runs of a pair were timed apart, and the machine may have changed between them. So a ratio ' +
                   'has no interval, and is no verdict.']}];
}

function precisionCharts(results) {
  const order = ['f32', 'f64', 'tf32', 'bf16', 'f16'];
  // A loss scale comes with a 16-bit type, so it does not make the work another.
  const told = ['dtype', '=loss_scale'];
  const pairs = alikeBut(results.filter(result => result.dtype), ...told).flatMap(alike => {
    const types = distinct(alike.map(result => result.dtype));
    const widest = order.find(type => types.includes(type)) ?? types[0];
    return pairsWith(alike, result => result.dtype === widest);
  });
  return speedupChart('Between precisions', new Map(pairs), ['dtype'], result => result.dtype);
}

// The baseline has the highest cap. Where caps do not settle it, it is the first in the files.
function labelCharts(results) {
  const sideOf = result => saidOnce([result.label, result.facets.get('cap')]) || 'no label';
  const capOf = result => result.energy?.power_cap_watts;
  const pairs = alikeBut(results, 'label', 'cap').flatMap(alike => {
    const highestCap = highest(alike.map(capOf));
    const first = alike.every(result => positive(capOf(result))) ? alike.find(result => capOf(result) === highestCap) : alike[0];
    // A run without a sensor has no known cap, which is not another cap.
    const differs = result => result.label !== first.label ||
        (positive(capOf(result)) && positive(capOf(first)) && sideOf(result) !== sideOf(first));
    const kept = alike.filter(result => differs(result) || sideOf(result) === sideOf(first));
    return pairsWith(kept, result => !differs(result));
  });
  return speedupChart('Between power caps and labels', new Map(pairs), ['label', 'cap'], sideOf);
}

function pairedCharts(results) {
  const paired = results.filter(result => result.timed && positive(result.versus?.speedup.median) &&
                                          result.versus.paired);
  if (paired.length === 0) return [];
  const chart = barsByWorkload(paired, ({versus: {speedup, verdict}}) => (
      {value: speedup.median, ...(hasInterval(speedup) && {low: speedup.low, high: speedup.high}), detail: verdict}),
      [], result => `over ${result.versus.baseline ?? 'its baseline'}`);
  return [{...chart, title: 'Against a baseline, timed in turn', unit: units.times, reference: 1, axis: 'speed-up',
           notes: ['Whiskers are 95% intervals.']}];
}

const speedupCharts = results => [...precisionCharts(results), ...labelCharts(results), ...pairedCharts(results)];
