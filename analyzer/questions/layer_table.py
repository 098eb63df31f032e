"""What each layer would add, tried on top of a chosen policy."""

from dataclasses import replace

from analyzer.experiment.comparison import BASELINE, compare
from analyzer.experiment.scenario import Scenario
from analyzer.experiment.totals import usd
from analyzer.experiment.workload import Workload
from analyzer.model.layers import LAYERS
from analyzer.model.policy import Policy, load_policy
from analyzer.model.settings import DEFAULTS, SETTINGS
from analyzer.questions.ranking import in_tokens, mostly_unpriced
from analyzer.results.replay import LayerEffect


def user_can_set(layer: str) -> bool:
    return any(each.claude_code for key, each in SETTINGS.items() if key.startswith(f"{layer}."))


def _trial(policy: Policy, name: str) -> Policy:
    usual = LAYERS[name].trial if name in LAYERS else {}
    changes = {f"{name}.{setting}": value for setting, value in usual.items()}
    unstated = {key: value for key, value in changes.items() if policy[key] == DEFAULTS[key]}
    return policy.changed({f"{name}.enabled": True, **unstated})


def layer_table(work: Workload, scenario: Scenario) -> list[LayerEffect]:
    """A row for each layer. If models have no price, `cost_change` is in weighted tokens."""
    policy, unpriced = scenario.policy, mostly_unpriced(work)
    scenario = in_tokens(scenario) if unpriced else scenario
    names = (*(each.name for each in policy.layers), *LAYERS)
    trials = {name: _trial(policy, name) for name in names}
    trials["all-layers"] = policy.changed(load_policy("all-layers").values)
    in_force = work.in_force(policy)
    already = {n for n, trial in trials.items() if work.in_force(trial) == in_force}
    tried = [
        name for name in trials if name not in already and not work.resolver.conflict(trials[name])
    ]
    found = compare(work, scenario, [replace(scenario, policy=trials[name]) for name in tried])
    base, base_spend = found.totals[BASELINE, 0], int(found.spend[BASELINE, 0])

    def effect(name: str) -> LayerEffect:
        row = tried.index(name) + 1 if name in tried else BASELINE
        totals, tallies = found.totals[row, 0], found.tallies[row]
        acts = tallies if name == "all-layers" else tallies[[policy.layer_names.index(name)]]
        fails = bool(found.failing_threads(row))
        change = None if fails or not base_spend else found.change(row)
        return LayerEffect(
            layer=name,
            stand_in=name in LAYERS and LAYERS[name].stand_in,
            user_can_set=user_can_set(name),
            already_on=name in already,
            fired=int(acts["fired"].sum()),
            tokens_freed=int(acts["freed"].sum()),
            tokens_rewritten=int(totals["rewritten_tokens"] - base["rewritten_tokens"]),
            needed_again=int(totals["needed_again"] - base["needed_again"]),
            wait_minutes=int(totals["wait_seconds"] - base["wait_seconds"]) / 60,
            cost_change_usd=None if change is None or unpriced else usd(change),
            cost_change=None if change is None else change / base_spend,
            fails=fails,
        )

    return [effect(name) for name in trials if name in already or name in tried]
