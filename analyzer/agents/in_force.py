"""The settings in force on this machine: an agent's files, merged, and the environment."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from analyzer.agents import AGENTS
from analyzer.agents.agent import Agent
from analyzer.agents.behaviour import NEWEST, Client
from analyzer.agents.document import Key
from analyzer.agents.locations import Location, Scope
from analyzer.agents.settings_file import read_settings_file, translate
from analyzer.agents.sources import Source, checked, environment, read_source, read_sources
from analyzer.agents.tunable import Content, Edits, Tunable, edited, leaves, look_up, tunable_of
from analyzer.model.catalog import LONG_WINDOW, plain_name
from analyzer.model.policy import AgentFile, Policy
from analyzer.model.thresholds import RESERVE_LIMIT


@dataclass(frozen=True)
class InForce:
    """An agent's settings. Advice is written to `target`, which the `others` override."""

    agent: Agent
    tunable: Tunable
    target: Source
    others: tuple[Source, ...] = ()  # weakest first
    weaker: tuple[Source, ...] = ()  # the sources that the target overrides, weakest first
    conditional: tuple[Source, ...] = ()  # read only on some condition, and so never merged

    def merged(self, edits: Edits | None = None) -> dict[str, Any]:
        """The merged settings, with `edits` made and whatever would override them taken out."""
        overrides = self.overrides(edits or {})
        content: dict[str, Any] = {}
        for source in (*self.weaker, self.target, *self.others):
            taken_out = dict.fromkeys(key for key, where in overrides if where is source)
            stronger = edited(source.content, (edits or {}) if source is self.target else taken_out)
            content = edited(content, dict.fromkeys(self.tunable.voided(content, stronger)))
            added = leaves(stronger)
            if source.path is None:  # a file's `env` block replaces the shell's variable
                added = {
                    key: value for key, value in added.items() if look_up(content, key) is None
                }
            content = edited(content, added)
        return content

    def overrides(self, edits: Edits) -> list[tuple[Key, Source]]:
        """The entries that would override `edits`, each with its source."""
        rivals = dict.fromkeys(rival for key in edits for rival in self.tunable.rivals(key))
        # A variable beats a setting from anywhere, unless the edits replace that variable.
        variables = [key for key in rivals if key[0] == "env" and key not in edits]
        return [
            (key, source)
            for source in (*self.weaker, *self.conditional, *self.others)
            for key in (variables if source.path is None or source in self.weaker else rivals)
            if look_up(source.content, key) is not None
        ]

    def locked(self, edits: Edits) -> list[tuple[Key, Source]]:
        """The overrides that the owner of the target cannot take out."""
        return [
            (key, source)
            for key, source in self.overrides(edits)
            if source.scope is Scope.MANAGED and self.target.scope is not Scope.MANAGED
        ]

    def entries(self) -> list[dict[str, Any]]:
        """Each entry that affects the simulation, with its source and whether it wins."""
        merged, found = self.merged(), []
        for source in (*self.weaker, self.target, *self.others, *self.conditional):
            for key, value in leaves(source.content).items():
                if client := self._affected(key, value):
                    own = self._values(edited({}, {key: value}), client)
                    final = self._values(merged, client)
                    usual = self._values({}, client)
                    wins = not source.condition and all(
                        final.get(name) == own[name] for name in own if own[name] != usual.get(name)
                    )
                    found.append(
                        {"key": ".".join(key), "value": value, "source": str(source), "wins": wins}
                    )
        return found

    def values(self) -> Mapping[str, object]:
        """The merged entries as our settings, for a model that no entry names."""
        return self._values(self.merged(), self._client(NEWEST, ""))

    def bearing(self, edits: Edits | None = None) -> dict[str, Any]:
        """Like `merged`, with only the entries that a simulation reads. The rest may be secret."""
        entries = leaves(self.merged(edits)).items()
        return edited({}, {key: value for key, value in entries if self._affected(key, value)})

    def _affected(self, key: Key, value: object) -> Client | None:
        """A client whose simulation this entry changes, if any. `key` may name its model."""
        alone = edited({}, {key: value})
        clients = (
            self._client(revision, model)
            for revision in self.agent.table.newest_revisions
            for model in key[-2:0:-1] or ("",)
        )
        return next((c for c in clients if self._values({}, c) != self._values(alone, c)), None)

    def _client(self, revision: int, name: str) -> Client:
        provider, _, model = name.rpartition("/")
        return Client(
            self.agent.name, revision, plain_name(model), LONG_WINDOW, RESERVE_LIMIT, provider
        )

    def _values(self, content: Content, client: Client) -> Mapping[str, object]:
        return translate(AgentFile(None, {self.agent.name: content}), client)[0]


def in_force(agent: Agent, file: AgentFile | None, team: bool = False) -> InForce | None:
    """The agent's settings on this machine, or None if it has nothing to tune.

    `file`, if it is this agent's and has a path, stands for all of its settings. For a `team`,
    only managed settings count, and the target is a file to hand to an administrator.
    """
    tunable = tunable_of(agent)
    if tunable is None or agent.settings is None:
        return None
    if file and file.path and agent.name in file.contents:
        return InForce(agent, tunable, checked(agent, Source(file.path, file.contents[agent.name])))
    managed = [Location(each, Scope.MANAGED) for each in tunable.managed_files()]
    if team:
        return _for_team(agent, tunable, managed, agent.settings.file_name)
    own = agent.home() / agent.settings.file_name
    sources = read_sources(agent, [*tunable.files(own), *managed], always=own)
    files = [each for each in sources if not each.condition]
    variables = environment(agent, tunable.variables)
    at = files.index(_target_among([*variables, *files], tunable))
    return InForce(
        agent,
        tunable,
        files[at],
        others=(*variables, *files[at + 1 :]),
        weaker=tuple(files[:at]),
        conditional=tuple(each for each in sources if each.condition),
    )


def _target_among(sources: list[Source], tunable: Tunable) -> Source:
    """The file whose window wins if the user can edit it, or else their own strongest file."""
    own = [each for each in sources if each.path and each.scope is Scope.USER]
    usual = next((each for each in reversed(own) if each.exists), own[-1])
    for pattern in tunable.window_entries:
        for source in reversed(sources):
            if any(fnmatchcase(".".join(key), pattern) for key in leaves(source.content)):
                if source.path is None or source.scope is Scope.MANAGED:
                    return usual
                return max(usual, source, key=sources.index)
    return usual


def _for_team(agent: Agent, tunable: Tunable, managed: list[Location], file_name: str) -> InForce:
    if not managed:
        target = Source(Path.cwd() / f"{agent.name}-{file_name}", {}, Scope.MANAGED)
        return InForce(agent, tunable, target)
    main, *drop_ins = (read_source(agent, each) for each in managed)
    target = replace(main, path=Path.cwd() / managed[0].path.name, template=main.path)
    return InForce(agent, tunable, target, tuple(drop_ins))


class _ReadOnDemand(Mapping[str, Content]):
    """The settings in force, by agent. One agent's broken file must not stop work on another's."""

    def __init__(self) -> None:
        self._names = [name for name, agent in AGENTS.items() if tunable_of(agent)]
        self._read: dict[str, Content] = {}

    def __getitem__(self, name: str) -> Content:
        if name not in self._read and (found := in_force(AGENTS[name], None)):
            self._read[name] = found.merged()
        return self._read[name]

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def with_settings(policy: Policy, path: Path | None) -> Policy:
    """Gives `policy` the file at `path` or, if it is about today, the settings in force."""
    if path:
        return replace(policy, file=read_settings_file(path))
    if policy["replay.client"] != "newest":
        return policy
    return replace(policy, file=AgentFile(None, _ReadOnDemand()))
