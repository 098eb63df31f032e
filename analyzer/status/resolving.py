"""Works out a session's terms by the rules that a replay uses. Importing those is the slow part."""

import os
import time
from pathlib import Path

from analyzer.agents.behaviour import Client
from analyzer.agents.claude_code import AGENT
from analyzer.agents.claude_code.tuning import TUNABLE
from analyzer.agents.defaults import Default, default_of, peers_of
from analyzer.agents.in_force import in_force
from analyzer.agents.settings_file import translate
from analyzer.errors import InputError
from analyzer.model.catalog import SHIPPED, Catalog, plain_name
from analyzer.model.payback import USUAL_SIZES
from analyzer.model.policy import AgentFile
from analyzer.model.settings import number_in
from analyzer.model.thresholds import RESERVE_LIMIT, thresholds_of
from analyzer.status.profile import Profile, generation_of, profile_path, read_profile
from analyzer.status.terms import Session, Terms

VARIABLES = (*TUNABLE.variables, "ANALYZE_", "XDG_", "HOME", "USERPROFILE")
# Of the most that a client which restores files can attach. Many are too large, or far smaller.
RESTORED_SHARE = 0.25


def files_read() -> list[str]:
    """Each file whose change, or coming into being, could change the terms."""
    managed = TUNABLE.managed_files()
    own = (each.path for each in TUNABLE.files(AGENT.home() / "settings.json"))
    shipped = SHIPPED, AGENT.folder / "behaviour.toml", Path(__file__)
    more = managed[0].with_suffix(".d"), profile_path(), os.environ.get("ANALYZE_MODELS")
    return [str(each) for each in (*own, *managed, *shipped, *more) if each]


def resolve(session: Session) -> Terms:
    try:
        return _terms(session, read_profile() or Profile(1))
    except InputError as error:
        return Terms(problem=str(error))


def _terms(session: Session, profile: Profile) -> Terms:
    own_models = os.environ.get("ANALYZE_MODELS")
    periods = Catalog(Path(own_models) if own_models else None)[session.model].periods()
    model = [terms for since_ms, terms in periods if since_ms <= time.time() * 1_000][-1]
    client = Client(
        AGENT.name,
        AGENT.table.revision(session.version),
        plain_name(session.model),
        session.model_window or model.window,
        min(model.max_output, RESERVE_LIMIT),
    )
    behaviour, settings = AGENT.table.of(client), in_force(AGENT, None)
    default = Default(*profile.accounts.get(str(peers_of(client)), default_of(client)))
    file = AgentFile(None, {AGENT.name: settings.merged() if settings else {}})
    values = {**behaviour.values, "window.tokens": default.window, **translate(file, client)[0]}
    lines = thresholds_of(values, client.model_window, client.model_reserve)
    waits = default.waits_for_refusal(values["window.tokens"])

    sizes = {**USUAL_SIZES, **behaviour.usual, **profile.sizes.get(generation_of(behaviour), {})}
    sizes["analysis"] = number_in(values, "summary.analysis_tokens", sizes["analysis"])
    sizes["instruction"] = number_in(values, "summary.instruction_tokens")
    most_restored = number_in(values, "restore.files") * number_in(values, "restore.file_tokens")
    sizes["files"] = round(RESTORED_SHARE * most_restored)
    factor = (model.fast if session.fast else 1) / 1e6
    return Terms(
        trigger=lines.trigger if number_in(values, "auto.enabled") and not waits else None,
        window=number_in(values, "window.model_tokens", client.model_window),
        ttl="1h" if values.get("cache.ttl") == "1h" else "5m",
        prices={kind: usd * factor for kind, usd in model.prices().items()} or None,
        long_prices=(model.long_above, model.long_input, model.long_output),
        sizes=sizes if number_in(values, "manual.enabled") else None,
        calibrated=generation_of(behaviour) in profile.sizes,
        plan=profile.plan,
        habits=profile.habits,
    )
