"""Runs scenarios on recorded transcripts, and compares them with a baseline."""
