"""Recorded requests to policy-free demand, and what can be learned from them."""
