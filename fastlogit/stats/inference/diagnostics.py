"""The checks of a fit's assumptions, put in words."""

from typing import Any

from fastlogit.stats.inference.chi_squared import SIGNIFICANCE, CalibrationTest
from fastlogit.stats.inference.dispersion import Dispersion
from fastlogit.stats.inference.influence import LARGE_MOVE, ROWS_SHOWN, Influence
from fastlogit.stats.rendering import Document, ResultTable, listing, p_value

HIGH_VIF = 10


class Diagnostics(Document):
    """The tables `vif`, `influential` and `linearity`, the tests of `calibration` and, for
    counts, `dispersion`, and the terms that are `collinear` or `curved`. `suggested_formula`
    is a model that lets those bend, or None."""

    def __init__(
        self,
        vif: ResultTable,
        influence: Influence,
        linearity: ResultTable,
        calibration: CalibrationTest,
        dispersion: Dispersion | None,
        cov_type: str,
        first_row: int,
    ) -> None:
        self.vif, self.linearity, self.calibration = vif, linearity, calibration
        self.collinear: list[str] = self.vif.term[self.vif.vif > HIGH_VIF].tolist()
        self.dispersion, self._cov_type = dispersion, cov_type
        self.influential = influence.table(influence.flagged, first_row)
        self._naming = influence._rows.naming(first_row)
        # Bonferroni's correction, or a wide table would always have a column that fails.
        fails = self.linearity.p_value * len(self.linearity) < SIGNIFICANCE
        self.curved: list[str] = self.linearity.term[fails].tolist()
        self.suggested_formula: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """Everything, in the types of strict JSON."""
        names = ["vif", "collinear", "influential", "linearity", "curved", "suggested_formula"]
        dispersion = self.dispersion and self.dispersion.to_dict()
        return self._json(*names, calibration=self.calibration.to_dict(), dispersion=dispersion)

    def _sections(self) -> list[str | ResultTable]:
        verdict = ""
        if self.calibration.p_value < SIGNIFICANCE:
            verdict = " The probabilities stray from the observed frequencies by more than chance."
        calibration = [self.calibration.sentence() + verdict] * (self.calibration.df > 0)
        spread = [self.dispersion.verdict(self._cov_type)] if self.dispersion else []
        return [*spread, self._collinearity(), *self._influence(), *self._linearity(), *calibration]

    def _collinearity(self) -> str:
        if not self.collinear:
            largest = self.vif.vif.max(initial=1)
            return f"No term is collinear: the largest variance inflation factor is {largest:.2f}."
        high = [f"{r['term']} ({r['vif']:,.1f})" for r in self.vif if r["vif"] > HIGH_VIF]
        return (
            f"Collinear terms, with their variance inflation factors: {listing(high)}. Their "
            "separate effects are hard to tell apart, which widens their intervals."
        )

    def _influence(self) -> list[str | ResultTable]:
        count = len(self.influential)
        if not count:
            return ["No row stands out as influential, by Cook's distance."]
        subject = "1 row is influential" if count == 1 else f"{count:,} rows are influential"
        effect = f"would move the fit by more than {LARGE_MOVE} standard errors"
        shown = f" Here are the top {ROWS_SHOWN}." * (count > ROWS_SHOWN)
        return [
            f"{subject}: leaving one out {effect}. {self._naming}{shown}",
            self.influential.head(ROWS_SHOWN),
        ]

    def _linearity(self) -> list[str]:
        if not self.curved:
            return ["No term shows a clear bend in the log-odds."] * (len(self.linearity) > 0)
        rows = [row for row in self.linearity if row["term"] in self.curved]
        curved = [f"{row['term']} ({p_value(row['p_value'])})" for row in rows]
        example = (
            f", as in the formula: {self.suggested_formula}" if self.suggested_formula else "."
        )
        return [
            f"The log-odds are not linear in {listing(curved)}, so one odds ratio does not hold "
            f"over the whole range. Try a logarithm, a spline or categories{example}"
        ]
