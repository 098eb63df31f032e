"""Edits an agent's settings file, and takes such an edit back."""
