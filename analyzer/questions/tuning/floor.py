"""The floor: what full summaries would cost if they were placed with perfect hindsight."""

import numpy as np

from analyzer.experiment.hindsight import planned_compactions
from analyzer.experiment.scenario import Scenario
from analyzer.experiment.totals import usd
from analyzer.questions.tuning.costs import KEEP, Choice, Costs
from analyzer.questions.tuning.sessions import AT_API
from analyzer.results.tuning import Floor


def hindsight(costs: Costs, choice: Choice) -> Floor:
    """The floor at API prices. Each part takes the planned compactions or its best window."""
    sessions, edits = costs.sessions, costs.edits(choice)
    planned = planned_compactions(
        sessions.work, costs.policy(choice), sessions.threads["thread"].to_list()
    )
    by_hand = Scenario(sessions.policy(edits, {"auto.enabled": False}))
    found = sessions.compare(Scenario(sessions.baseline), by_hand.edited(planned), by="part")
    today, scheduled = found.spend.astype(np.float64)
    scheduled[found.groups[found.newly_failed[1]]] = np.nan
    windows = costs.tried([Choice(each, choice.options) for each in (KEEP, *costs.windows)])
    bills = np.array([scheduled, *(each.spend[AT_API] for each in windows)])
    least = np.where(np.isnan(bills).all(axis=0), today, np.fmin.reduce(bills)).sum()
    saved = today.sum() - least
    return Floor(usd(least), usd=usd(saved), share=float(saved / max(1, today.sum())))
