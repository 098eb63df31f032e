"""Terminal, charts, HTML and exports."""
