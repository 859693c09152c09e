"""CSV files and xlsx workbooks: their layout, their rows and the names of their columns."""
