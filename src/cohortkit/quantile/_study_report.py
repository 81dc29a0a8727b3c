"""The study's tables and figures, and the verdicts that its numbers give."""

from functools import partial

import pandas as pd

from cohortkit.report import Bullets, Canvas, Document, Figure, Section, Table, series_style
from cohortkit.text import Text

_DESIGN = ["errors", "censored", "blank", "n"]
_PAPERS_OWN = ["CC", "CA flexible", "IM flexible"]
_NAMES: dict[str, Text | str] = {
    "CC": "CC",
    "CA linear": Text("CA linear"),
    "IM linear": Text("IM linear"),
    "CA flexible": Text("CA flexible"),
    "IM flexible": Text("IM flexible"),
    "default": Text("Default settings"),
    "normal": Text("Normal errors"),
    "t5": Text("t(5) errors"),
}
_HEADERS: dict[str, Text | str] = {
    "errors": Text("Error law"),
    "censored": Text("Share censored"),
    "blank": Text("Share blank"),
    "estimator": Text("Estimator"),
    "bias_b1": Text("Bias of b1"),
    "rmse_b1": Text("RMSE of b1"),
    "bias_b2": Text("Bias of b2"),
    "rmse_b2": Text("RMSE of b2"),
    "curve_mse": Text("MSE of the curve"),
    "failed": Text("Runs without a fit"),
    "conclusion": Text("The paper's conclusion"),
    "verdict": Text("Our verdict"),
    "evidence": Text("What we found"),
}
_FORMATS = {"censored": ".0%", "blank": ".0%"} | dict.fromkeys(
    ("bias_b1", "rmse_b1", "bias_b2", "rmse_b2", "curve_mse"), ".3f"
)


def study_document(cells: pd.DataFrame, runs: int) -> Document:
    """`cells` has a row per cell and estimator."""
    shown = cells.assign(errors=cells["errors"].map(_NAMES), estimator=cells["estimator"].map(_NAMES))
    design = [
        Text(
            "The data are simulated: T = 1.5 Z1 + Z2 + sin(2πU) X + error, with exponential censoring and "
            "statuses blank at random. Each of the 36 cells has {runs:,} runs, five levels and two knots.",
            runs=runs,
        ),
        Text(
            "CC is complete case, CA calibration and IM imputation; linear and flexible name the status "
            "model. These use Kaplan–Meier weights and no horizon, as the paper does."
        ),
        Text("A conclusion is confirmed if seen in at least 90% of the comparisons, and partly if in half."),
    ]
    figures = [
        Figure(
            "curve_error",
            Text("Mean squared error of the curve by sample size, with 40% of statuses blank."),
            partial(_draw, cells, "curve_mse"),
        ),
        Figure(
            "slope_bias",
            Text("Bias of b2 by sample size, with 40% of statuses blank."),
            partial(_draw, cells, "bias_b2"),
        ),
    ]
    verdicts = Table("verdicts", Text("The paper's four conclusions."), _verdicts(cells), _HEADERS)
    table = Table("cells", Text("Accuracy in every cell."), shown, _HEADERS, _FORMATS)
    return Document(
        Text("Simulation study: censored quantile regression"),
        [
            Section(Text("Design of the study"), [Bullets(design)]),
            Section(Text("Findings"), [verdicts]),
            Section(Text("Figures"), figures),
            Section(Text("Estimates"), [table]),
        ],
    )


def _verdicts(cells: pd.DataFrame) -> pd.DataFrame:
    squared = cells.assign(slopes=cells["rmse_b1"] ** 2 + cells["rmse_b2"] ** 2)
    slopes, curve = (
        squared.pivot(index=_DESIGN, columns="estimator", values=v) for v in ("slopes", "curve_mse")
    )
    total = (slopes + curve)[_PAPERS_OWN]

    def ratio(factor: str, high: float, low: float) -> pd.DataFrame:
        return total.xs(high, level=factor) / total.xs(low, level=factor)

    by_size = pd.concat([ratio("n", 200, 100), ratio("n", 400, 200)])
    censoring, blanks, many_blanks = (
        ratio("censored", 0.2, 0.1),
        ratio("blank", 0.2, 0.1),
        ratio("blank", 0.4, 0.1),
    )
    rises = pd.concat([censoring, many_blanks], ignore_index=True) > 1
    censoring_wins = censoring.xs(0.1, level="blank") > blanks.xs(0.1, level="censored")
    cc_worst, ca_best = total.idxmax(axis=1) == "CC", total.idxmin(axis=1) == "CA flexible"
    im_linear_wins = slopes["IM linear"] < slopes["CA linear"]
    modelled = ["CA flexible", "IM flexible"]
    rows = [
        (
            Text("Calibration is best, imputation next and complete case worst."),
            _verdict(cc_worst, ca_best, ~im_linear_wins),
            Text(
                "Squared error is largest for CC in {worst} of 36 cells. With the flexible status model "
                "CA beats IM in {best}, and they differ by {gap:.0%} at the median. With the linear one IM "
                "has the better slopes in {linear}.",
                worst=int(cc_worst.sum()),
                best=int((total["CA flexible"] < total["IM flexible"]).sum()),
                gap=(total["CA flexible"] / total["IM flexible"] - 1).abs().median(),
                linear=int(im_linear_wins.sum()),
            ),
        ),
        (
            Text("Error falls as the sample grows."),
            _verdict(by_size < 1),
            Text(
                "Doubling n lowers it in {count} of {total} comparisons. At n = 400 the bias of b2 still "
                "reaches {cc:.3f} for CC and {ca:.3f} for CA linear.",
                count=int((by_size < 1).sum().sum()),
                total=by_size.size,
                cc=_worst_bias(cells, "CC"),
                ca=_worst_bias(cells, "CA linear"),
            ),
        ),
        (
            Text("Error grows with censoring and with blanks."),
            _verdict(rises),
            Text(
                "It does in {count} of {total} comparisons. From 10% to 40% blank, the median rise is "
                "{cc:.0%} for CC, and {modelled:.0%} for CA and IM.",
                count=int(rises.sum().sum()),
                total=rises.size,
                cc=many_blanks["CC"].median() - 1,
                modelled=many_blanks[modelled].stack().median() - 1,
            ),
        ),
        (
            Text("Censoring matters more than blanks."),
            _verdict(censoring_wins),
            Text(
                "It does in {count} of {total} comparisons. For CA and IM, going from 10% to 20% adds "
                "{censoring:.0%} to the squared error if it is censoring, and {blanks:.0%} if it is blanks.",
                count=int(censoring_wins.sum().sum()),
                total=censoring_wins.size,
                censoring=censoring[modelled].stack().median() - 1,
                blanks=blanks[modelled].stack().median() - 1,
            ),
        ),
    ]
    return pd.DataFrame(rows, columns=["conclusion", "verdict", "evidence"])


def _verdict(*parts: pd.DataFrame | pd.Series) -> Text:
    """Each part is one claim's comparisons."""
    shares = [part.to_numpy().mean() for part in parts]
    if min(shares) >= 0.9:
        return Text("Confirmed")
    return Text("Partly confirmed") if max(shares) >= 0.5 else Text("Not confirmed")


def _worst_bias(cells: pd.DataFrame, estimator: str) -> float:
    bias = cells.loc[(cells["estimator"] == estimator) & (cells["n"] == 400), "bias_b2"]
    return float(max(bias, key=abs))


def _draw(cells: pd.DataFrame, measure: str, canvas: Canvas) -> None:
    groups = cells[cells["blank"] == 0.4].groupby(["errors", "censored"])
    panels = canvas.panels(len(groups), sharey=True)
    for axes, ((errors, censored), group) in zip(panels, groups, strict=True):
        for index, (name, own) in enumerate(group.groupby("estimator", sort=False)):
            axes.plot(range(3), own[measure], label=str(_NAMES[name]), **series_style(index, markers=True))
        if measure == "curve_mse":
            axes.set_yscale("log")
        else:
            axes.axhline(0, color="0.6", linewidth=0.7, linestyle="-", zorder=0)
        axes.set_xticks(range(3), ["100", "200", "400"])
        title = Text("{errors}, {censored:.0%} censored", errors=_NAMES[errors], censored=censored)
        canvas.label(axes, x=Text("Sample size"), y=_HEADERS[measure], title=title)
    canvas.legend()
