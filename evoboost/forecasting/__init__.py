"""`Forecaster` and its parts.

`reading` and `cleaning` turn a user's series into a `History`. `drafting` fits the `members` of a
`Combination` to it and weighs them, and `fitting` adds the intervals and what many series share.
`rolling` does all that again for each fold of a backtest.

The records here stay on the host. They are plain dataclasses, because building and calling Equinox
modules would take a third of a short series' time.
"""
