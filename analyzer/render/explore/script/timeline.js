// The context at each request, stacked by content, with the simulated line over it.

import { WHOLE_STEPS, axis, chart, paint, stacked, tipLine } from "./charts.js";
import { h, heading, swatch, tag } from "./elements.js";
import { count, dollars, duration, moment, requestCost, tokens } from "./format.js";
import { chosen, go } from "./state.js";

const PAUSE_MS = 5 * 60_000;
const LANE_PIXELS = 13;
const FEWEST_SHOWN = 6;
// Each has its own shape, so that colour is never the only sign.
const MARKS = [
  { name: "pause", glyph: "‖", colour: "muted", lane: 0, on: (step) => step.pause_ms >= PAUSE_MS },
  { name: "cache break", glyph: "●", colour: "red", lane: 1, on: (step) => step.break_cause },
  { name: "clearing", glyph: "◆", colour: "accent", lane: 2, on: (step) => step.cleared },
  { name: "compaction", glyph: "▼", colour: "ink", lane: 2, on: (step) => step.compacted },
  { name: "failure", glyph: "✕", colour: "red", lane: 2, on: (step) => step.failed },
];

/** What happened just before a request, as pairs of a mark's name and a few words. */
export function happenings(step) {
  const cause = [step.break_cause, step.what_changed].filter(Boolean).join(": ");
  const words = {
    pause: `After a pause of ${duration(step.pause_ms)}`,
    "cache break": `Cache break (${cause}): ${tokens(step.rewritten)} rewritten, ${dollars(step.break_usd)}`,
    clearing: "Old results were cleared",
    compaction: "The context was compacted",
    failure: "A compaction failed, or a prompt was refused",
  };
  return MARKS.filter((mark) => mark.on(step)).map((mark) => h("p.happening", glyphOf(mark), words[mark.name]));
}

const glyphOf = (mark) => h("i.glyph", { style: `color: var(--${mark.colour})` }, mark.glyph);
// A request spans half a step each way, so that even one alone has a width.
const doubled = (values) => values.flatMap((value) => [value, value]);

/** `selected` gives the request that the page lists. */
export function timeline(thread, layers, selected) {
  const last = thread.requests.length;
  const within = (number) => Math.max(1, Math.min(last, Math.round(number)));
  const marks = MARKS.map((mark) => ({ ...mark, at: thread.steps.filter(mark.on).map((e) => e.number) }));
  const xs = thread.requests.flatMap((step) => [step.number - 0.5, step.number + 0.5]);
  const areas = stacked(layers.map((each) => each.tokens)).map(doubled);
  let [plot, line] = [null, null];

  function shown() {
    const [from, to] = (chosen("zoom") ?? "").split("-").map(Number);
    return from < to ? [within(from), within(to)] : [1, last];
  }
  const zoomTo = (from, to, options) =>
    go({ zoom: to - from + 1 >= last ? null : `${within(from)}-${within(to)}` }, options);
  function around(middle, span, options) {
    const from = Math.max(1, Math.min(last - span, Math.round(middle - span / 2)));
    zoomTo(from, from + span, options);
  }
  function zoomBy(factor) {
    const [[from, to], at] = [shown(), selected().number];
    const span = Math.max(FEWEST_SHOWN, Math.round((to - from) * factor));
    around(from <= at && at <= to ? at : (from + to) / 2, span);
  }
  function moveTo(number) {
    const [[from, to], at] = [shown(), within(number)];
    go({ at }, { replace: true });
    if (at < from || at > to) around(at, to - from, { replace: true });
    return at;
  }
  const moving = (by) => (event) => moveTo(selected().number + by * (event.shiftKey ? 10 : 1));

  const { box, create } = chart({
    label: "The context at each request. The arrow keys choose one, and plus and minus zoom.",
    pick: (x) => go({ at: within(x) }),
    keys: {
      ArrowLeft: moving(-1),
      ArrowRight: moving(1),
      Home: () => moveTo(1),
      End: () => moveTo(last),
      "+": () => zoomBy(0.5),
      "-": () => zoomBy(2),
    },
    describe(x) {
      const step = thread.requests[x - 1];
      return step && [
        tipLine(h("b", `Request ${count(x)}`), moment(step.time_ms)),
        tipLine("Recorded context", count(step.prompt)),
        tipLine("Simulated context", line.prompts[x - 1] ? count(line.prompts[x - 1]) : "not sent"),
        tipLine("Recorded cost", requestCost(step)),
        happenings(step),
      ];
    },
  });

  function drawMarks(u) {
    const [{ ctx, bbox }, [from, to], scale] = [u, shown(), uPlot.pxRatio];
    const visible = (numbers) => numbers.filter((number) => from <= number && number <= to);
    const xOf = (number) => u.valToPos(number, "x", true);
    ctx.save();
    Object.assign(ctx, { font: `${11 * scale}px ${paint("font")}`, textAlign: "center", textBaseline: "middle" });
    for (const mark of marks) {
      ctx.fillStyle = paint(mark.colour);
      for (const at of visible(mark.at)) ctx.fillText(mark.glyph, xOf(at), (mark.lane + 0.6) * LANE_PIXELS * scale);
    }
    Object.assign(ctx, { strokeStyle: paint("card"), lineWidth: 3 * scale, lineJoin: "round" });
    for (const [numbers, glyph, colour] of [[line.compacted, "▽", "ink"], [line.failed, "✕", "red"]]) {
      ctx.fillStyle = paint(colour);
      for (const at of visible(numbers)) {
        const before = line.prompts[Math.max(0, at - 2)];
        const place = [xOf(at - 0.5), u.valToPos(before, "y", true) - 8 * scale];
        ctx.strokeText(glyph, ...place);
        ctx.fillText(glyph, ...place);
      }
    }
    for (const at of visible([selected().number])) {
      for (const [colour, half] of [["card", 2 * scale], ["accent", scale]]) {
        ctx.fillStyle = paint(colour);
        ctx.fillRect(xOf(at) - half, bbox.top, 2 * half, bbox.height);
      }
    }
    ctx.restore();
  }

  function zoomToDrag(u) {
    const { left, width } = u.select;
    const [from, to] = [left, left + width].map((edge) => within(u.posToVal(edge, "x")));
    u.setSelect({ left: 0, width: 0 }, false);
    if (from < to) zoomTo(from, to);
  }

  const plain = { points: { show: false }, pxAlign: 0 };
  const options = {
    padding: [3 * LANE_PIXELS + 6, 8, 0, 0],
    scales: {
      x: { time: false, range: () => [shown()[0] - 0.5, shown()[1] + 0.5] },
      y: { range: (_, low, high) => [0, 1.05 * high || 1] },
    },
    axes: [
      axis({ size: 28, incrs: WHOLE_STEPS, grid: { show: false } }),
      axis({ values: (_, ys) => ys.map(tokens), size: 48, space: 44 }),
    ],
    series: [
      {},
      ...layers.map((each) => ({ ...plain, width: 0, fill: () => paint(each.colour) })).reverse(),
      { ...plain, width: 4.5, stroke: () => paint("card") },
      { ...plain, width: 2, stroke: () => paint("ink") },
    ],
    cursor: { drag: { x: true, setScale: false, dist: 6 }, bind: { dblclick: () => () => zoomTo(1, last) } },
    hooks: { draw: [drawMarks], setSelect: [zoomToDrag] },
  };

  function update(simulated) {
    line = simulated;
    const series = [xs, ...areas, doubled(line.prompts), doubled(line.prompts)];
    if (plot) plot.setData(series);
    else plot = create(options, series);
  }

  const button = (label, text, click) => h("button", { "aria-label": label, title: label, click }, text);
  const zoom = h(
    "div.choices",
    button("Zoom in, or drag across the chart", "+", () => zoomBy(0.5)),
    button("Zoom out", "−", () => zoomBy(2)),
    button("Show every request", "All", () => zoomTo(1, last)),
  );
  const legend = h(
    "div.legend",
    layers.map((each) => h("span", swatch(each.colour), each.name)),
    h("span", "(the split is estimated)"),
    h("br"),
    h("span", h("i.stroke"), "simulated"),
    h("span", glyphOf({ glyph: "▽", colour: "ink" }), "simulated compaction"),
    marks.filter((mark) => mark.at.length).map((mark) => h("span", glyphOf(mark), mark.name)),
  );
  const source = tag(thread.estimated ? "estimated" : "recorded");
  return { parts: [heading("Context by request", source, zoom), box, legend], update };
}
