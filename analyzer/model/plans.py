"""The two ways in which people pay for an agent."""

API, SUBSCRIPTION = PLANS = ("api", "subscription")
# As users have measured Claude's limits: a cache read counts for this much of plain input, and a
# cache write for all of it. Codex's credits follow API prices, and other makers' are taken to.
SUBSCRIPTION_READ_PERCENT = 1

# What a comparison's amounts are in: dollars, a subscription's units, or weighted tokens.
USD, TOKENS = "usd", "tokens"
# Where models have no price, a token of each kind counts for this much of plain input.
TOKEN_WEIGHTS = {"input": 1, "read": 0.1, "write": 1.25, "write_1h": 2, "output": 5}
MONEY_PER_TOKEN = 10_000  # the engine counts weighted tokens as money, at $1 a million
