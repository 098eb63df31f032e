"""The two ways in which people pay for an agent."""

API, SUBSCRIPTION = PLANS = ("api", "subscription")
# As users have measured a subscription's limits: a cache read counts for this much of plain input,
# and a cache write for all of it.
SUBSCRIPTION_READ_PERCENT = 1
