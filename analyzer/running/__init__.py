"""Runs the engine: packs a trace and policies into tables, and shares the work out."""
