"""JSON, CSV and Parquet."""

import io
import json
from datetime import date, datetime
from pathlib import Path

import polars as pl

from analyzer.errors import InputError, UsageError

ROW_FORMATS = (".csv", ".parquet", ".json")
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_NUMBER = r"^-?\d+(\.\d+)?$"


def to_json(value: object) -> str:
    return json.dumps(value, indent=2, allow_nan=False, default=_plain)


def _plain(value: object) -> object:
    if isinstance(value, pl.DataFrame):
        return value.fill_nan(None).to_dicts()
    if isinstance(value, datetime):
        return f"{value.isoformat(timespec='milliseconds')}Z"
    if isinstance(value, date):
        return value.isoformat()
    raise TypeError(type(value))


def to_csv(frame: pl.DataFrame) -> str:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe."""
    text = pl.col(pl.String)
    risky = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    safe = frame.with_columns(pl.when(risky).then("'" + text).otherwise(text).name.keep())
    safe = safe.rename(lambda name: f"'{name}" if name[:1] in tuple("=+-@\t\r") else name)
    return safe.write_csv(datetime_format="%Y-%m-%dT%H:%M:%S%.3fZ")


def check_row_format(path: Path) -> None:
    if path.suffix.lower() not in ROW_FORMATS:
        raise UsageError(f"{path} must end in {', '.join(ROW_FORMATS)}.")


def write_rows(frame: pl.DataFrame, path: Path) -> None:
    check_row_format(path)
    content = io.BytesIO()
    if path.suffix.lower() == ".parquet":
        frame.write_parquet(content)
    else:
        content.write((to_csv if path.suffix.lower() == ".csv" else to_json)(frame).encode())
    try:
        path.write_bytes(content.getvalue())
    except OSError as error:
        raise InputError(f"{path} cannot be written ({error.strerror}).") from error
