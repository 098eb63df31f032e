"""What each question returns. A command's JSON is its result encoded, and `render` sees no more.

Long tables are polars frames. A result's `exhibits` hold what only a page or a chart shows, and are
left out of the JSON.
"""
