// Shows the view that the address names.

import { data, people } from "./data.js";
import { SOURCES, fill, h, tag } from "./elements.js";
import { count, plural } from "./format.js";
import { overview } from "./overview.js";
import { detailNote, sessionView } from "./session.js";
import { address, chosen } from "./state.js";
import { teamView } from "./team.js";

const VIEWS = new Map([
  ["overview", ["Overview", overview]],
  ["session", ["Session", sessionView]],
  ...(people.length ? [["team", ["Team", teamView]]] : []),
]);
const [nav, main, footer] = ["nav", "main", "footer"].map((name) => document.querySelector(name));
const scrolled = new Map();
let current = {};

function show() {
  const name = VIEWS.has(chosen("view")) ? chosen("view") : "overview";
  const key = name === "session" ? JSON.stringify([chosen("session"), chosen("thread")]) : name;
  const [focused, previous] = [document.activeElement.id, current.key];
  const link = ([view, [label]]) =>
    h("a", { id: `view:${view}`, href: address({ view }), "aria-current": view === name ? "page" : null }, label);
  fill(nav, [...VIEWS].map(link));
  if (key !== previous) {
    scrolled.set(previous, scrollY);
    current = { key, ...VIEWS.get(name)[1]() };
    fill(main, current.parts);
    document.title = `${VIEWS.get(name)[0]} · analyze`;
  }
  current.update?.();
  // Controls are made anew, so the keyboard's place is found again by id.
  if (previous && document.activeElement === document.body) {
    (document.getElementById(focused) ?? main).focus({ preventScroll: true });
  }
  if (key !== previous) scrollTo(0, scrolled.get(key) ?? 0);
}

const unlisted = data.warning_count - data.warnings.length;
fill(
  footer,
  h("p.sources", Object.entries(SOURCES).map(([source, meaning]) => h("span", tag(source), " ", meaning))),
  data.advice && h("p", "How far to trust the simulation: ", data.advice.trust.join(" ")),
  data.warning_count > 0 &&
    h(
      "details",
      h("summary", `${plural(data.warning_count, "warning")} about the input`),
      h("ul", data.warnings.map((each) => h("li", each)), unlisted > 0 && h("li", `${count(unlisted)} more: add --warnings`)),
    ),
  h("p", detailNote(), ` Written by analyze ${data.version}. It holds names of projects, files and tools, and no conversation text.`),
);
history.scrollRestoration = "manual";
addEventListener("view", show);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", show);
show();
