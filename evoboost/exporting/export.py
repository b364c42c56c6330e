"""`export`: chooses the format by the file's name, and writes the file whole or not at all."""

import io
import zipfile
from pathlib import Path

from evoboost.core.model import Predictor
from evoboost.estimators.base import EvoBoostEstimator
from evoboost.estimators.storage.writing import FilePath, write_atomically
from evoboost.exporting.description import describe
from evoboost.exporting.interface import Interface
from evoboost.exporting.matlab import matlab_function
from evoboost.exporting.workbook import workbook

# Each exported file ends with this. In a workbook it is the ZIP comment, which saving removes.
MARK = "Exported by evoboost. Exporting to this name again replaces the file.\n"


def export(model: EvoBoostEstimator, path: FilePath) -> None:
    """Write a fitted model for another program, in your own units and column names.

    Args:
        model: a fitted `EvoBoostRegressor` or `EvoBoostClassifier`.
        path: its suffix chooses the format. ".m" is a function for MATLAB or Octave and ".xlsx" a
            workbook with live formulas; both hold MLP, RBF and wavelet networks and their
            ensembles. ".onnx" holds any model, and needs the extra `evoboost[onnx]`.

    Returns:
        Nothing.

    Raises:
        ValueError: the format cannot hold the model, or the path has a file other than an earlier
            export. A workbook that someone has saved since counts as another file.

    Example:
        >>> eb.export(eb.EvoBoostRegressor("bp").fit(X, y), "bowl.m")
        >>> with open("bowl.m", encoding="utf-8") as file:
        ...     file.readline()
        'function Y = bowl(X)\\n'
    """
    interface = Interface.of(model)
    write_atomically(path, export_content(model.model_, interface, Path(path)))


def export_content(model: Predictor, interface: Interface, path: Path) -> bytes:
    """What to write to `path` for a core model behind these columns. Every refusal comes here."""
    if (write := WRITERS.get(path.suffix.lower())) is None:
        raise ValueError(f"Cannot export to {path}: the name must end in .m, .xlsx or .onnx.")
    if path.exists() and not _is_replaceable(path):
        raise ValueError(
            f"Cannot export to {path}: it exists, and is not an export as evoboost left it. "
            "Choose another name, or delete that file."
        )
    return write(model, interface, path)


def _is_replaceable(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 2 * len(MARK)))
        return not (end := file.read()) or MARK.encode() in end


def _matlab(model: Predictor, interface: Interface, path: Path) -> bytes:
    return f"{matlab_function(path.stem, interface, describe(model, interface))}\n% {MARK}".encode()


def _workbook(model: Predictor, interface: Interface, path: Path) -> bytes:
    content = io.BytesIO(workbook(interface, describe(model, interface)))
    with zipfile.ZipFile(content, "a") as archive:
        archive.comment = MARK.encode()
    return content.getvalue()


def _onnx(model: Predictor, interface: Interface, path: Path) -> bytes:
    try:
        from evoboost.exporting.onnx.file import onnx_model
    except ModuleNotFoundError as missing:
        raise ValueError(
            f"Exporting to ONNX needs {missing.name}: pip install onnx onnxruntime, or install "
            "evoboost with its extra onnx."
        ) from missing
    whole = onnx_model(model, interface)
    whole.metadata_props.add(key="note", value=MARK)
    return whole.SerializeToString()


WRITERS = {".m": _matlab, ".xlsx": _workbook, ".onnx": _onnx}
