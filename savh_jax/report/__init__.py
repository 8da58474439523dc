"""A tidy table of scores as Markdown, LaTeX, plots and HTML."""
