"""Results as tables, plots, an HTML page and files."""
