"""The exports that the results of `compare` and `compare_searches` share."""

import abc
from pathlib import Path

import pandas as pd

from evoboost.study import tables


class Exports(abc.ABC):
    """A result whose tables can be written as CSV, Markdown and LaTeX."""

    def to_csv(self, path: str | Path | None = None, table: str = "summary") -> str:
        """A table as CSV, with every digit.

        Args:
            path: a file to write it to, if any.
            table: "summary", "tests" or "runs"; also "scores" of methods, or "ranks" of searches.

        Returns:
            The text.

        Example:
            >>> from sklearn.linear_model import LinearRegression
            >>> result = eb.compare({"line": LinearRegression()}, X, X[:, 0] + y, seeds=5)
            >>> result.to_csv(table="runs").startswith("method,run,split,seed,")
            True
        """
        return _write(tables.to_csv(self._table(table)), path)

    def to_markdown(self, path: str | Path | None = None, table: str = "summary") -> str:
        """A table as Markdown, with four significant digits.

        Args:
            path: a file to write it to, if any.
            table: "summary", "tests" or "runs"; also "scores" of methods, or "ranks" of searches.

        Returns:
            The text.

        Example:
            >>> from sklearn.linear_model import LinearRegression
            >>> result = eb.compare({"line": LinearRegression()}, X, X[:, 0] + y, seeds=5)
            >>> result.to_markdown("summary.md").startswith("| method | rmse |")
            True
        """
        return _write(tables.to_markdown(self._table(table)), path)

    def to_latex(self, path: str | Path | None = None, table: str = "summary") -> str:
        """A table as a LaTeX `tabular` for the booktabs package.

        Args:
            path: a file to write it to, if any.
            table: "summary", "tests" or "runs"; also "scores" of methods, or "ranks" of searches.

        Returns:
            The text.

        Example:
            >>> from sklearn.linear_model import LinearRegression
            >>> result = eb.compare({"line": LinearRegression()}, X, X[:, 0] + y, seeds=5)
            >>> "toprule" in result.to_latex(table="tests")
            True
        """
        return _write(tables.to_latex(self._table(table)), path)

    @abc.abstractmethod
    def _table(self, name: str) -> pd.DataFrame:
        """The table of this name, with its index as columns."""


def _write(text: str, path: str | Path | None) -> str:
    if path is not None:
        Path(path).write_text(text, encoding="utf-8")
    return text
