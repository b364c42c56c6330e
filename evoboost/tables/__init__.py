"""Files and frames into typed columns, for Python and the shell. Reading needs no JAX.

A file passes through these steps, which `frame.read_table` puts together:

1. `files` checks its size and format, and `formats` turns it into a `Sheet` of text cells.
2. `layout` finds the `Table` in the sheet, with the help of `headers` and `summaries`.
3. `columns` reads each column, and `stamps` finds the time of each row.

For a data frame, `describing` and `cells` do the third step. Either way, `kinds` decides what a
column of text holds, with the help of `numbers`, `dates` and `missing`. Whatever could be read in
two ways raises a `ValueError` that names the row and column, and how to settle it.
"""
