"""The engine, the prompt cache and the layers. Nothing here knows a file format."""
