// A session: one of its threads over time, what-ifs, a request, and its other threads.

import { data, largest, people, sessions, threads } from "./data.js";
import { clickable, code, fill, h, heading, table, tag } from "./elements.js";
import { command, count, dollars, lastPart, moment, plural, quoted, shortId, tokens } from "./format.js";
import { requestDetails } from "./request.js";
import { chosen, sessionAddress } from "./state.js";
import { contentLayers, openThread, simulatedLine } from "./thread.js";
import { timeline } from "./timeline.js";
import { scenarioNumber, whatIf } from "./what_if.js";

export function detailNote() {
  const kept = sessions.filter((each) => each.detail !== null).length;
  return kept < sessions.length &&
    `To stay small, this page keeps every request of ${count(kept)} of the ${count(sessions.length)} sessions, the costliest first.`;
}

function sessionTitle(session, estimated = false) {
  const priced = session.unpriced_requests < session.requests;
  const facts = [
    people.length > 0 && session.person,
    moment(session.start_ms),
    session.model,
    plural(session.requests, "request"),
    shortId(session.id),
  ];
  return h(
    "section.spent",
    h("h1", { title: session.project }, priced && h("span.figure", dollars(session.spend_usd), " "), lastPart(session.project)),
    h("p.note", tag(estimated ? "estimated" : "recorded"), " ", facts.filter(Boolean).join(" · ")),
  );
}

/** Each thread has a bar that shows where it lies among the main thread's requests. */
function threadsCard(own, open) {
  const column = (thread, name) => data.detail.steps[name].slice(thread.first, thread.first + thread.steps - 1);
  const main = column(own[0], "time_ms");
  const place = (time) => (100 * main.filter((each) => each <= time).length) / main.length;
  const span = (thread) => {
    const times = column(thread, "time_ms");
    const [from, to] = thread === own[0] ? [0, 100] : [place(times[0]), place(times.at(-1))];
    return h("span.meter.when", h("i", { style: `margin-left: ${Math.min(from, 99)}%; width: ${Math.max(1, to - from)}%` }));
  };
  const name = (thread) => [
    h("a", { "data-thread": thread.name, "aria-current": thread === open }, thread.role),
    h("small", shortId(lastPart(thread.name))),
  ];
  const columns = [
    { label: "Thread", kind: "name", cell: name },
    { label: "When", kind: "span", cell: span },
    { label: "Model", kind: "wide name", cell: (thread) => thread.model },
    { label: "Requests", kind: "number wide", cell: (thread) => count(column(thread, "billed").filter(Boolean).length) },
    { label: "Peak", kind: "number wide", cell: (thread) => tokens(largest(column(thread, "prompt"))) },
    { label: "Cost", kind: "number", cell: (thread) => (thread.usd ? dollars(thread.usd) : "unknown") },
  ];
  return h("section.card.threads", heading("Threads and subagents", tag("recorded")), table(columns, own, clickable));
}

export function sessionView() {
  const session = chosen("session") ? sessions.find((each) => each.id === chosen("session")) : sessions[0];
  if (!session) return { parts: h("p.empty", "This page has no such session.") };
  if (session.detail === null) {
    const how = code(command("explore", "--detail", quoted(session.id)));
    return { parts: [sessionTitle(session), h("section.card", h("p", detailNote(), " For this one, run:"), how)] };
  }
  const own = threads.filter((each) => each.session === session.index);
  const open = own.find((each) => each.name === chosen("thread")) ?? own[0];
  const thread = openThread(open);
  const layers = contentLayers(thread);
  const costliest = thread.requests.reduce((most, each) => (each.usd > most.usd ? each : most));
  const selected = () => thread.requests[chosen("at") - 1] ?? costliest;
  const [context, trial, details] = [timeline(thread, layers, selected), whatIf(session), h("aside.card.request")];
  const others = h("div.others", own.length > 1 && threadsCard(own, open));
  const toDetails = h("button.more.narrow", { click: () => details.scrollIntoView() });
  let listed = null;

  function update() {
    context.update(simulatedLine(thread, scenarioNumber()));
    trial.update();
    // The links carry the what-if along.
    for (const link of others.querySelectorAll("a")) link.href = sessionAddress(session.id, link.dataset.thread);
    fill(toDetails, `What request ${count(selected().number)} held ↓`);
    if (listed !== selected()) fill(details, requestDetails(thread, (listed = selected()), layers));
  }

  const which = open !== own[0] && h("p.note", `Showing the ${open.role} ${shortId(lastPart(open.name))}.`);
  const chartCard = h("section.card.replay", which, context.parts, toDetails, h("div.what-if", trial.parts));
  return { parts: [sessionTitle(session, own[0].estimated), h("div.session", chartCard, details, others)], update };
}
