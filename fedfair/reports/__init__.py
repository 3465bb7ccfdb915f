"""Results as text, tables, plots, HTML and LaTeX."""
