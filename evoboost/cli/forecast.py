"""`evoboost forecast`: continue one column of a table."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from evoboost.cli.dataset import refuse_total_row
from evoboost.cli.messages import say
from evoboost.cli.options import ForecastOptions
from evoboost.cli.output import print_csv, print_table
from evoboost.forecasting.forecaster import Forecaster
from evoboost.forecasting.history import MIN_VALUES
from evoboost.forecasting.timeline import MIN_SHARE_OF_DATES, at_pace_of_values, place
from evoboost.tables.columns import filled_cells, kind_of, read_column
from evoboost.tables.phrases import counted, quote
from evoboost.tables.stamps import find_time_column, ordered_times, read_stamps
from evoboost.tables.table import Table

BACKTEST_ORIGINS = 1000
BACKTEST_STEPS = 64


def forecast_table(table: Table, request: ForecastOptions, settings: dict[str, Any]) -> None:
    """Print the forecast that `request` asks for, from a forecaster with `settings`."""
    if request.date and request.file_order:
        raise ValueError("--date and --file-order exclude each other")
    forecaster = Forecaster(**settings, past_only=[*map(table.find, request.past_only)])
    if request.id or (forecaster.id_column in table.names and not request.file_order):
        return _forecast_many(table, request, forecaster)
    past, future = _read_series(table, request)
    series, known = past.iloc[:, 0], past.iloc[:, 1:] if past.shape[1] > 1 else None
    ahead = _known_ahead(future, request) if request.exogenous else None
    forecaster.fit(series, known)
    columns = [pd.Series(np.arange(1, request.steps + 1), name="step")]
    if past.index.name:
        columns.append(_spelled(forecaster.future_index(request.steps)).rename(past.index.name))
    columns.append(pd.Series(forecaster.predict(request.steps, ahead), name=series.name))
    if request.coverage:
        bounds = forecaster.predict_interval(request.steps, request.coverage, ahead)
        for side, bound in zip(("lower", "upper"), bounds, strict=True):
            columns.append(pd.Series(bound, name=f"{series.name} {side}"))
    print_csv(pd.concat(columns, axis=1))
    if request.backtest:
        _print_backtest(forecaster, series, known, request, len(series))


def _forecast_many(table: Table, request: ForecastOptions, forecaster: Forecaster) -> None:
    values, id = _read_values(table, request), table.find(request.id or forecaster.id_column)
    if id in values:
        raise ValueError("--id names the target or an exogenous column")
    target, *others = values.columns
    times = _times_of_many(table, request, id, target)
    frame = pd.concat([read_column(table, id, "text")[0], times, values], axis=1).dropna(how="all")
    if frame[id].hasnans:
        raise table.error("the id is missing", row=frame[id].isna().idxmax(), column=id)
    newest = frame[times.name].where(frame[target].notna()).groupby(frame[id]).transform("max")
    past, future = frame.loc[~(is_later := frame[times.name] > newest)], frame.loc[is_later]
    say(f"Forecasting {quote(target)} for {frame[id].nunique()} series.")
    forecaster.set_params(id_column=id, time_column=times.name, target_column=target)
    forecaster.fit(past, others or None)
    ahead = future if request.exogenous and len(future) else None
    if request.exogenous and ahead is None:
        raise table.error("--exogenous needs rows with an empty target after each newest value")
    result = forecaster.predict_interval(request.steps, request.coverage or 0.9, ahead)
    result = result.set_axis([id, times.name, target, f"{target} lower", f"{target} upper"], axis=1)
    result[times.name] = _spelled(pd.Index(result[times.name]))
    print_csv(result if request.coverage else result.iloc[:, :3])
    if request.backtest:
        length = int(past.groupby(id).size().median())
        _print_backtest(forecaster, past, others or None, request, length)


def _times_of_many(table: Table, request: ForecastOptions, id: str, target: str) -> pd.Series:
    """Each row's time or, with none in the file, its place in its series."""
    others = replace(table, cells=table.cells.drop(columns=id))
    name = table.find(request.date) if request.date else find_time_column(others, target)
    if name is None or request.file_order:
        say("Each series' rows taken in the file's order, as oldest first.")
        return (table.cells.groupby(id).cumcount() + 1).rename("step")
    times = read_stamps(table, name)[0]
    if (undated := times.isna() & (table.column(id) != "")).any():
        raise table.error("the date is missing", row=undated.idxmax(), column=name)
    return times


def _read_values(table: Table, request: ForecastOptions) -> pd.DataFrame:
    """The target, the columns known in advance, and those known only up to now."""
    names = [*map(table.find, (request.target, *request.exogenous, *request.past_only))]
    if len(set(names)) < len(names):
        raise ValueError("--exogenous or --past-only repeats a column or names the target")
    labels = [name for name in names[1:] if kind_of(table, name) == "text"]
    columns = (
        read_column(table, name, "text" if name in labels else "number")[0] for name in names
    )
    return pd.concat(columns, axis=1).astype(dict.fromkeys(labels, "category"))


def _read_series(table: Table, request: ForecastOptions) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows up to the newest value of the target, and those after it.

    The target is the first column. The index has a name only if it holds evenly spaced times.
    """
    values = _read_values(table, request)
    names = list(values.columns)
    if (count := values.iloc[:, 0].count()) < MIN_VALUES:
        problem = f"{counted(count, 'value')}, but at least {MIN_VALUES} are needed"
        raise table.error(problem, column=names[0])
    refuse_total_row(table, values.iloc[:, 0])
    times = _times(table, request, names)
    kept = at_pace_of_values(pd.Index(times), values.iloc[:, 0].loc[times.index].notna().to_numpy())
    if not kept.all():
        say(f"Left out {counted(np.sum(~kept), 'empty row')} between the values' times.")
    times = times.loc[kept]
    values = values.loc[times.index]
    filled = np.flatnonzero(values.iloc[:, 0].notna())
    first, end = int(filled[0]), int(filled[-1]) + 1
    newest = f"{values.iloc[end - 1, 0]:.10g} in row {values.index[end - 1]}"
    say(f"Forecasting {quote(names[0])} from {count} values; the newest is {newest}.")
    if request.exogenous:
        _check_future(table, _known_ahead(values.iloc[end:], request), request.steps)
    values = values.iloc[first:].set_axis(_index(times.iloc[first:], end - first))
    return values.iloc[: end - first], values.iloc[end - first :]


def _times(table: Table, request: ForecastOptions, names: list[str]) -> pd.Series:
    """Each row's time, oldest first; without a column of times, an unnamed count."""
    name = table.find(request.date) if request.date else find_time_column(table, names[0])
    if name is None or request.file_order:
        say("Rows taken in the file's order, as oldest first.")
        return pd.Series(range(len(table.cells)), table.cells.index)
    rows = filled_cells(table, name).index.union(filled_cells(table, names[0]).index)
    try:
        times, notes = ordered_times(table, name, rows)
    except ValueError as fault:
        hint = ", or --id if it holds many series" * ("repeats an earlier row" in str(fault))
        raise ValueError(f"{fault}{hint}") from fault
    say(*notes)
    return times


def _index(times: pd.Series, past: int) -> pd.Index:
    """The times, if the `past` ones are evenly spaced but for a few gaps; else positions."""
    index = pd.Index(times)
    try:
        slots = place(index[:past])[1].max() + 1
    except ValueError:
        slots = np.inf
    if past < MIN_SHARE_OF_DATES * slots:
        say("The times are not evenly spaced, so each row counts as one step.")
        return pd.RangeIndex(len(times))
    if past < slots:
        say(f"{counted(int(slots) - past, 'absent date')} treated as missing.")
    return index


def _known_ahead(future: pd.DataFrame, request: ForecastOptions) -> pd.DataFrame:
    """The exogenous columns, which follow the target, in the rows to forecast."""
    return future.iloc[: request.steps, 1 : 1 + len(request.exogenous)]


def _check_future(table: Table, future: pd.DataFrame, steps: int) -> None:
    if len(future) < steps:
        needed = f"{counted(steps, 'row')} with an empty target after the newest value"
        raise table.error(f"--exogenous needs {needed}, and there are {len(future)}")
    for name, values in future.items():
        if values.hasnans:
            row = values.isna().idxmax()
            raise table.error("the forecast needs this value", row=row, column=str(name))


def _spelled(times: pd.Index) -> pd.Series:
    """Dates as they are, and years or periods without a decimal point."""
    is_dated = isinstance(times, pd.DatetimeIndex)
    return pd.Series(times if is_dated else [f"{time:.15g}" for time in times])


def _print_backtest(
    forecaster: Forecaster, series: Any, known: Any, request: ForecastOptions, length: int
) -> None:
    origins = min(length // 5, BACKTEST_ORIGINS)
    steps, coverage = min(request.steps, origins, BACKTEST_STEPS), request.coverage or 0.9
    if origins == 0:
        return say("No backtest: there are too few values.")
    try:
        backtest = forecaster.backtest(
            series, steps, exogenous=known, start=-origins, folds=1, coverage=coverage
        )
    except ValueError as reason:
        say(f"No backtest: {reason}")
        return
    say(f"Backtest on the last {origins} steps, forecasting up to {steps} ahead from each:")
    print_table(backtest.summary(), err=True)
