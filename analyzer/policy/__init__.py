"""Typed settings, presets and the model catalog."""
