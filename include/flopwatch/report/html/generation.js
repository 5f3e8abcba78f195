// The two phases of a language model's generation.

function generationCharts(results) {
  const runs = results.filter(result => result.speed && result.generation);
  const chartOf = (title, unit, figureOf, notes) => {
    const known = runs.filter(result => positive(figureOf(result).value));
    return known.length === 0 ? [] : [{...barsByWorkload(known, figureOf), title, unit, notes}];
  };
  const tokens = unitOf('tokens/s');
  const share = (result, roofline) => result.timed && positive(roofline?.fraction) && roofShare(roofline);
  const prefill = result => ({
    ...rateOver(result.prefill_tokens_per_second, result.timed ? result.generation.first_token_seconds : {}),
    detail: share(result, result.generation.prefill_roofline)});
  const decode = result => ({value: result.decode_tokens_per_second, detail: share(result, result.generation.decode_roofline)});
  const phases = ['prefill', 'decode'].map((text, i) => ({text, color: ['faint', 'neutral'][i]}));
  const latency = result => {
    const [first, whole] = [result.generation.first_token_seconds.median, result.seconds.median];
    if (!result.timed || !positive(first)) return {};
    const parts = [Math.min(first, whole), Math.max(0, whole - first)];
    return {value: whole, detail: `first token ${units.seconds.text(first)}`,
            parts: phases.map(({text, color}, i) => ({name: text, color, value: parts[i]}))};
  };
  return [
    ...chartOf('Prefill, tokens/s', tokens, prefill, ['The prompts\' tokens over the time to the first token, for the whole batch.']),
    ...chartOf('Decode, tokens/s', tokens, decode, ['The tokens after the first over their time, for the whole batch.']),
    ...chartOf('Time of a whole generation', units.seconds, latency, ['Medians. Shorter is faster.']).map(chart => ({...chart, legend: phases}))];
}
