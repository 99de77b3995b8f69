"""How inference reads a table: strictly, and saying whatever it passes over."""

from typing import TYPE_CHECKING, Any

from fastlogit.exceptions import warn

if TYPE_CHECKING:
    from fastlogit.tables.encoder import TableEncoder

FILLING = ("fill", "flag")
# What R, spreadsheets, databases and Stata write for no value. "None" is often a true level.
NA_VALUES = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "\\N", "?", ".")


def strict_encoder(given: Any, missing: str, n_jobs: int) -> "TableEncoder":
    """One with the options of `given`, but not the lenient defaults that suit prediction."""
    from fastlogit.tables.encoder import TableEncoder

    if given is not None and not isinstance(given, TableEncoder):
        raise ValueError(f"encoder must be None or a TableEncoder. Got {given!r} instead.")
    encoder = TableEncoder(**{"n_jobs": n_jobs} if given is None else given.get_params(deep=False))
    if missing in FILLING:
        encoder.set_params(missing=missing)
    elif encoder.missing == "flag":
        encoder.set_params(missing="error")
    if encoder.unseen == "warn":
        encoder.set_params(unseen="error")
    return encoder.set_params(clip=False)  # the data as they are


def notes_on(encoder: "TableEncoder | None", given: Any) -> list[str]:
    """What a reader of the coefficients could not tell from them."""
    notes = []
    for name, reading in encoder.columns_.items() if encoder else ():
        if reading.reference is not None and not reading.factors():
            level = reading.reference
            notes.append(f"Column {name!r} is left out, since it is {level!r} in every fitted row.")
            warn(notes[-1])
        elif reading.kind == "ignore" and name not in (getattr(given, "kinds", None) or {}):
            notes.append(f"Column {name!r} is left out, since it seems only to label the rows.")
        elif reading.n_empty and not reading.blank:
            filler = "the mean" if reading.numeric else "the reference"
            done = "have a term of their own" if reading.flagged else f"count as {filler}"
            notes.append(f"The {reading.n_empty:,} empty cells of column {name!r} {done}.")
        for level in (cell for cell in NA_VALUES if cell in (reading.reference, *reading.levels)):
            notes.append(f"In column {name!r}, {level!r} is taken as a level, not as missing.")
    return notes
