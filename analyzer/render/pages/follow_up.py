"""The opening of `analyze tune` after a change of settings: did it work?"""

from analyzer.render import text
from analyzer.results.tuning import (
    NOT_OBEYED,
    WENT_BADLY,
    BeforeAndAfter,
    FollowUp,
    MeasuredFollowUp,
)


def follow_up_text(found: FollowUp, title: str) -> str:
    what = "The change that tune applied" if found.applied else "The change of settings seen"
    lines = [f"{what} on {found.day}: {found.verdict}."]
    if not isinstance(found, MeasuredFollowUp):
        return f"{lines[0]} No {title} session has begun since."
    promised = (
        ""
        if found.promised_share is None
        else f", against {text.percent(found.promised_share, 0)} promised"
    )
    saved = found.saving_share
    outcome = f"{'a saving' if saved >= 0 else 'a loss'} of {text.percent(abs(saved), 0)}"
    lines.append(
        f"The {text.plural(found.sessions, 'session')} since cost "
        f"{text.dollars(found.cost_usd)} "
        "at API prices (recorded), and would have cost "
        f"{text.dollars(found.old_settings_usd)} under "
        f"the old settings (simulated): {outcome}{promised}."
    )
    if found.meter_saving_share is not None:
        lines.append(
            f"On the subscription meter the change is {text.change(-found.meter_saving_share)}."
        )
    rows = [
        " ".join(lines),
        _obedience(found, title),
        _compared("Requests for each human turn", found.requests_per_turn, "{:,.1f}"),
        _compared("Tokens re-read after a compaction", found.rereading_tokens, "{:,.0f}"),
    ]
    if found.verdict == WENT_BADLY:
        rows.append(
            "`analyze tune --undo` takes it back." if found.applied else "Consider going back."
        )
    if found.verdict == NOT_OBEYED:
        rows.append(
            "Look for a variable, a flag or a project's file that wins, or an older client."
        )
    return "\n".join(rows)


def _obedience(found: MeasuredFollowUp, title: str) -> str:
    if found.obeyed is None:
        return f"Nothing since has shown whether {title} obeys it."
    seen = (
        [f"compacted at {' to '.join(dict.fromkeys(map(text.tokens, found.triggers_seen)))}"]
        if found.triggers_seen
        else []
    )
    seen += [f"cached for {' and '.join(found.lifetimes_seen)}"] if found.lifetimes_seen else []
    did = (
        "obeyed"
        if found.obeyed
        else f"did not obey in {text.plural(found.threads_that_did_not, 'thread')}"
    )
    return f"{title} {did}" + (f": it {' and '.join(seen)}." if seen else ".")


def _compared(what: str, found: BeforeAndAfter, form: str) -> str:
    if not found.interval:
        return f"{what}: too early to tell."
    before, after = map(form.format, (found.before, found.after))
    low, high = (text.signed(form.format(end), end) for end in found.interval)
    return f"{what}: {before} before, {after} since (90% interval of the change {low} to {high})."
