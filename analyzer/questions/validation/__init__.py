"""Predicts what the recordings hold, without looking, and then compares."""
