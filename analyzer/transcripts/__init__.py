"""Bytes to records: one reader per format, and token counting."""
