"""Standardisation in float64, so that a large offset survives the cast to float32."""

import equinox as eqx
import numpy as np
from jaxtyping import Float

Table = Float[np.ndarray, "rows columns"]
Weights = Float[np.ndarray, " rows"]

# A spread below this share of a column's largest value is rounding error.
ROUNDING = 4 * np.finfo(np.float64).eps


class Scaler(eqx.Module):
    """Maps each column to mean 0 and deviation 1. A constant column has scale 0 and maps to 0."""

    mean: Float[np.ndarray, " columns"]
    scale: Float[np.ndarray, " columns"]

    @staticmethod
    def fit(table: Table, weight: Weights) -> "Scaler":
        """The scaler of these rows."""
        # In units of the largest value no square overflows, and a constant is exactly ±1.
        unit = np.maximum(np.abs(table).max(axis=0), np.finfo(np.float64).tiny)
        first = table[0] / unit
        offsets = table / unit - first
        mean = np.average(offsets, axis=0, weights=weight)
        spread = np.sqrt(np.average((offsets - mean) ** 2, axis=0, weights=weight))
        return Scaler((first + mean) * unit, np.where(spread > ROUNDING, spread * unit, 0))

    def transform(self, table: Table) -> Table:
        """From the user's units."""
        scaled = np.zeros(np.shape(table))
        with np.errstate(over="ignore"):
            return np.divide(table - self.mean, self.scale, out=scaled, where=self.scale > 0)

    def restore(self, table: Table) -> Table:
        """Back to the user's units."""
        return table * self.scale + self.mean
