"""From text to samples, the same for a port and a file. It needs only NumPy and Numba.

    cells.py     what a cell means: a number, a state, no value, a date or a word
    numbers.py   the compiled reader of plain numbers, for scanners
    dates.py     the compiled reader of dates and times, for scanners
    names.py     names for columns
    clocks.py    which columns tell when, not what
    dials.py     how those columns give a time
    columns.py   which columns are channels, given the user's choices
    gaps.py      rows that share one clock, cut where samples were lost
    grid.py      readings at different times and rates, joined into evenly spaced samples

One source's rows pass `choose_columns` and a `GapFinder`. Several sources then meet in a `Grid`.
"""
