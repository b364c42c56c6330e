"""`evoboost export`: write a saved model for another program."""

import contextlib
import math
from dataclasses import replace
from pathlib import Path

import evoboost as eb
from evoboost.cli.destinations import check_destination
from evoboost.cli.messages import say
from evoboost.cli.schema import Schema
from evoboost.estimators.storage import read_notes
from evoboost.estimators.storage.writing import write_atomically
from evoboost.exporting.export import export_content
from evoboost.exporting.interface import Input, Interface, Quantity


def export_model(path: Path, out: Path) -> None:
    """Export the model in `path` as `out`."""
    model, notes = eb.load(path), read_notes(path)
    interface = Interface.of(model)
    if "table" in notes:
        interface = _as_in_table(interface, Schema.from_notes(notes))
    check_destination(out, path)
    content = export_content(model.model_, interface, out)
    out.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(out, content)
    say(f"Exported as {out}.")


def _as_in_table(interface: Interface, schema: Schema) -> Interface:
    """With what only the command saw of the table: units, --missing, and the target's name."""
    units, codes = {column.name: column.unit for column in schema.inputs}, []
    for text in schema.missing:
        with contextlib.suppress(ValueError):
            codes.append(float(text))

    def completed(column: Input) -> Input:
        if not isinstance(column, Quantity) or column.kind != "number":
            return column
        return replace(
            column, unit=units[column.name], codes=(*column.codes, *filter(math.isfinite, codes))
        )

    return replace(
        interface, inputs=tuple(map(completed, interface.inputs)), targets=tuple(schema.targets)
    )
