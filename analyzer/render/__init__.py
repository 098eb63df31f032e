"""Draws results as text, charts, HTML and CSV. It works nothing out and runs nothing."""
