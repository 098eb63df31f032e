"""Everything that the page of `analyze explore` can show, worked out in advance."""
