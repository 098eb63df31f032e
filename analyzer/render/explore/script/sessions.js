// The table of sessions, which sorts and searches.

import { largest, people, sessions } from "./data.js";
import { clickable, fill, h, heading, meter, table, tag } from "./elements.js";
import { count, dollars, finePercent, lastPart, moment, shortId, tokens } from "./format.js";
import { chosen, go, sessionAddress } from "./state.js";

const ROWS_AT_FIRST = 15;

function sessionColumns(most) {
  const name = (row) =>
    h("a", { href: sessionAddress(row.id), title: row.project }, lastPart(row.project));
  const cost = (row) =>
    row.unpriced_requests === row.requests ? "no price" : [meter(row.usd / most), dollars(row.usd)];
  return [
    ["project", "Session", "name", (row) => [name(row), h("small", shortId(row.id))]],
    ["start_ms", "Started", "wide", (row) => moment(row.start_ms)],
    people.length > 0 && ["person", "Person", "wide name", (row) => row.person],
    ["model", "Model", "wide name", (row) => row.model],
    ["requests", "Requests", "number", (row) => count(row.requests)],
    ["peak_context_tokens", "Peak", "number wide", (row) => tokens(row.peak_context_tokens)],
    ["compactions", "Compactions", "number wide", (row) => count(row.compactions)],
    ["cache_break_rate", "Breaks", "number wide", (row) => finePercent(row.cache_break_rate)],
    ["usd", "Cost", "number cost", cost],
  ].filter(Boolean);
}

export function sessionsCard() {
  let shown = ROWS_AT_FIRST;
  const body = h("div");
  const search = h("input", {
    type: "search",
    placeholder: "Search sessions",
    "aria-label": "Search sessions",
    input: () => go({ search: search.value }, { replace: true }),
  });

  /** `costs` go by session, under the filters. With no filter they are null. */
  function update(costs) {
    search.value = chosen("search") ?? "";
    const sort = chosen("sort") ?? "-usd";
    const [key, sign] = sort.startsWith("-") ? [sort.slice(1), -1] : [sort, 1];
    const wanted = search.value.toLowerCase().split(" ");
    const words = (row) =>
      [row.id, row.project, row.person, row.model, moment(row.start_ms)].join(" ").toLowerCase();
    const order = (row) => (key === "project" ? lastPart(row.project).toLowerCase() : row[key]);
    const rows = sessions
      .filter((row) => !costs || costs.has(row.index))
      .filter((row) => !search.value || wanted.every((word) => words(row).includes(word)))
      .map((row) => ({ ...row, usd: costs?.get(row.index) ?? row.spend_usd }))
      .sort((a, b) => sign * ((order(a) > order(b)) - (order(a) < order(b))));
    const column = ([name, label, kind, cell]) => {
      const falling = name === key ? sign > 0 : !kind.includes("name");
      const click = () => go({ sort: falling ? `-${name}` : name });
      const sorted = name === key ? (sign > 0 ? "ascending" : "descending") : null;
      return { label: h("button", { id: `sort:${name}`, click }, label), kind, cell, sorted };
    };
    const more = () => {
      shown *= 4;
      go({}, { replace: true });
    };
    const columns = sessionColumns(largest(rows.map((row) => row.usd))).map(column);
    fill(
      body,
      rows.length ? table(columns, rows.slice(0, shown), clickable) : h("p.empty", "No session matches."),
      rows.length > shown &&
        h("button.more", { id: "more", click: more }, `Show more of the ${count(rows.length)}`),
      costs && rows.length > 0 && h("p.note", "Cost is the filtered part. The rest is of whole sessions."),
    );
  }

  return { element: h("section.card.sessions", heading("Sessions", tag("recorded"), search), body), update };
}
