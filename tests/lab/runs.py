"""A recorded run, and what its ledger says that it really cost and did."""

import json
from collections import Counter

from tests.lab.contents import OWN_OUTPUT, SIDE_CALLS, SUMMARY_CALLS

# USD a million tokens: input, cache read, output. Kept apart from the catalog, which they check.
PRICES = {
    "claude-opus-5-6": (4, 0.2, 20),
    "claude-sonnet-5-6": (2, 0.1, 10),
    "claude-sonnet-4-6": (3, 0.3, 15),
    "claude-sonnet-4-5": (3, 0.3, 15),
    "claude-opus-4-6": (5, 0.5, 25),
    "claude-opus-4-5": (5, 0.5, 25),
    "claude-haiku-4-5": (1, 0.1, 5),
    "gpt-5.5": (5, 0.5, 30),
    "gemini-2.5-pro": (1.25, 0.125, 10),
}


def price(model, tokens):
    fresh, read, output = PRICES[model]
    rates = {"input": fresh, "write_5m": 1.25 * fresh, "write_1h": 2 * fresh}
    rates |= {"read": read, "output": output}
    return sum(rate * tokens.get(charge, 0) for charge, rate in rates.items()) / 1e6


class Run:
    def __init__(self, folder):
        self.folder, self.family = folder, folder.parent.name
        self.name = f"{self.family}/{folder.name}"
        self.about = json.loads((folder / "run.json").read_text())
        self.client = (self.about["agent"], self.about["package"].split()[0].rpartition("@")[2])
        self.finished = self.about["finished"]
        calls = map(json.loads, (folder / "ledger.jsonl").read_text().splitlines())
        # No agent logs its side calls one by one.
        self.calls = [call for call in calls if "error" not in call and call["kind"] != "side"]
        self.cost = sum(price(call["model"], call) for call in self.calls)

    def compactions(self, user=None):
        """How many came before each request, by its number in its thread.

        Some agents summarise in two calls. `user` keeps those made while the user was doing that.
        """
        places = {
            (call["thread"], call["step"] + 1)
            for call in self.calls
            if call["kind"] == "summary" and user in (None, call.get("user"))
        }
        return Counter(number for _, number in places)

    def cost_by_content(self):
        costs = Counter()
        for call in self.calls:
            if call["kind"] != "request":
                costs[SUMMARY_CALLS if call["kind"] == "summary" else SIDE_CALLS] += price(
                    call["model"], call
                )
                continue
            costs[OWN_OUTPUT] += price(call["model"], {"output": call["output"]})
            for group, tokens in call["contents"].items():
                costs[group] += price(call["model"], tokens)
        return costs
