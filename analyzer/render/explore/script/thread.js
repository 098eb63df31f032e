// One thread's recording, and the lookup of its simulated lines.

import { HUES, OTHER } from "./charts.js";
import { data, rowAt, rowsOf, sumsBy } from "./data.js";

export const PREFIX = "fixed prefix";
export const RESULTS = "results: ";
const [COMPACTED, FAILED] = [1, 2];
let everyItem = null;

export function openThread(thread) {
  const steps = Array.from({ length: thread.steps }, (_, place) => ({
    ...rowAt(data.detail.steps, thread.first + place),
    place,
    items: [],
  }));
  everyItem ??= rowsOf(data.detail.items);
  for (const item of everyItem) steps[item.step - thread.first]?.items.push(item);
  const requests = steps.filter((step) => step.is_request);
  let number = 0;
  // What happened after the last request is shown on that one.
  for (const step of steps) step.number = step.is_request ? ++number : Math.max(1, number);
  return { ...thread, steps, requests };
}

export const isResult = (item) => item.group.startsWith(RESULTS);

/** Everything in the context at a request, each with the tokens that are left of it. */
export function heldAt(thread, request) {
  const held = [{ group: PREFIX, tokens: request.prefix }];
  let [share, resultsShare] = [1, 1];
  for (let step = request; step && (share || resultsShare); step = thread.steps[step.parent]) {
    for (const item of step.items) {
      const left = isResult(item) ? resultsShare : share;
      if (left) held.push({ ...item, tokens: item.tokens * left });
    }
    share *= step.kept;
    resultsShare *= step.results_kept;
  }
  return held;
}

/** The largest contents and the rest, each with its tokens at every request. */
export function contentLayers(thread) {
  const sizes = sumsBy(thread.steps.flatMap((step) => step.items), (e) => e.group, (e) => e.tokens);
  const names = [...sizes.keys()].slice(0, HUES.length);
  const layer = (name, colour, holds) => {
    const [results, rest] = [[], []];
    for (const step of thread.steps) {
      results.push(step.results_kept * (results[step.parent] ?? 0));
      rest.push(step.kept * (rest[step.parent] ?? 0));
      for (const item of step.items) {
        if (holds(item.group)) (isResult(item) ? results : rest)[step.place] += item.tokens;
      }
    }
    return { name, colour, tokens: thread.requests.map(({ place }) => results[place] + rest[place]) };
  };
  return [
    { name: PREFIX, colour: "prefix", tokens: thread.requests.map((step) => step.prefix) },
    ...names.map((name, rank) => layer(name, HUES[rank], (group) => group === name)),
    sizes.size > names.length && layer("everything else", OTHER, (group) => !names.includes(group)),
  ].filter(Boolean);
}

export function simulatedLine(thread, scenario) {
  const changes = data.what_if.lines[data.what_if.line_of[thread.index][scenario]];
  const line = { prompts: [], compacted: [], failed: [] };
  let [next, excess] = [0, 0];
  for (const step of thread.steps) {
    if (changes[next] === step.place) {
      excess = changes[next + 1];
      if (changes[next + 2] === COMPACTED) line.compacted.push(step.number);
      if (changes[next + 2] === FAILED) line.failed.push(step.number);
      next += 3;
    }
    if (step.is_request) line.prompts.push(step.prompt + excess || null);
  }
  return line;
}
