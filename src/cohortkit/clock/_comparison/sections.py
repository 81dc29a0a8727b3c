"""A comparison's findings, tables and figures. Each function gives one finding and its section."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

from cohortkit.clock._clocks.cohort import Cohort
from cohortkit.clock._comparison.pipelines import Pipeline
from cohortkit.clock._reporting.labels import stage
from cohortkit.clock._validation.metrics import accuracy, paired_difference
from cohortkit.compute import Bools, Floats, Ints
from cohortkit.report import COLOURS, Canvas, Figure, Section, Table, forest, series_style
from cohortkit.text import Text

_MAE = Text("MAE (years)")
_HEADERS: dict[str, Text | str] = {
    "pipeline": Text("Pipeline"),
    "mae": _MAE,
    "mae_std_error": Text("SE"),
    "rmse": Text("RMSE (years)"),
    "r_squared": "R²",
    "difference": Text("Paired difference"),
    "fill": Text("Fill"),
    "probes": Text("Probes"),
    "cell_rmse": Text("RMSE of hidden cells"),
    "samples": Text("Training samples"),
}
_FORMATS = dict.fromkeys(("mae", "mae_std_error", "rmse", "difference"), ".2f") | {
    "r_squared": ".3f",
    "cell_rmse": ".4f",
}
_DIFFERENCE = ["difference", "difference_low", "difference_high"]
_SCORE_AXES = {
    "variance": Text("Variance of beta"),
    "pearson": Text("Absolute correlation with age"),
    "f-test": Text("F statistic"),
    "mutual-information": Text("Mutual information (nats, 8 × 8 bins)"),
}


@dataclass(frozen=True)
class Scored:
    """Held-out predictions, to be scored on the `used` samples."""

    predicted: dict[Pipeline, Floats]
    ages: Floats
    donors: Ints
    used: Bools
    confidence: float

    def row(self, predicted: Floats, rival: Pipeline) -> dict[str, float]:
        ages, donors, own = self.ages[self.used], self.donors[self.used], predicted[self.used]
        found = accuracy(own, ages, donors)
        if predicted is not self.predicted[rival]:
            found |= paired_difference(own, self.predicted[rival][self.used], ages, donors, self.confidence)
        return found

    def table(self, name: str, caption: Text, rows: list[dict[str, Any]], columns: list[str]) -> Table:
        frame = pd.DataFrame(rows).reindex(columns=columns)
        return Table(name, caption, frame, _HEADERS, _FORMATS, self.confidence)

    def ranking(
        self, name: str, caption: Text, pipelines: list[Pipeline], *more: tuple[Text, Floats]
    ) -> Table:
        named = [*((each.label, self.predicted[each]) for each in pipelines), *more]
        rows = [{"pipeline": label, **self.row(predicted, pipelines[0])} for label, predicted in named]
        return self.table(
            name, caption, rows, ["pipeline", "mae", "mae_std_error", "rmse", "r_squared", *_DIFFERENCE]
        )


def design(rows: int, cohort: Cohort, folds: int) -> Text:
    return Text(
        "Of {rows:,} samples, {used:,} were trained on and scored, with {probes:,} probes; any others lack "
        "values or an age, or are cases. Every pipeline met the same {folds} outer folds, which keep donors "
        "together, and was tuned within each training set. Intervals for differences in mean absolute error "
        "(MAE) reflect the samples scored, not the variation between training sets. The best of many "
        "pipelines looks better than it is, so keep the default unless another wins clearly.",
        rows=rows,
        used=int(cohort.trainable.sum()),
        probes=cohort.matrix.shape[0],
        folds=folds,
    )


def learners(pipelines: list[Pipeline], scored: Scored, median: Floats) -> tuple[Text, Section]:
    caption = Text("Nested error of each learner, and its difference from the first.")
    table = scored.ranking("learners", caption, pipelines, (Text("median age, for everyone"), median))
    differences = Figure(
        "learner_differences",
        Text("Each learner's MAE less that of the first, with its interval."),
        partial(_draw_differences, table.frame.iloc[1:-1]),
    )
    agreement = Figure(
        "predicted_against_true",
        Text("Held-out predictions against true age, with the line of equality."),
        partial(_draw_agreement, pipelines, scored, table.frame),
    )
    figures = [differences, agreement] if len(pipelines) > 1 else [agreement]
    return _verdict(Text("Learners"), table.frame.iloc[:-1]), Section(Text("Learners"), [table, *figures])


def screens(pipelines: list[Pipeline], scored: Scored) -> tuple[Text, Section]:
    caption = Text("Nested error with each screen, and its difference from using every probe.")
    table = scored.ranking("screens", caption, pipelines)
    return _verdict(Text("Screens"), table.frame), Section(Text("Screens"), [table])


def fills(pipelines: list[Pipeline], scored: Scored, cell_errors: dict[str, float]) -> tuple[Text, Section]:
    rows = []
    for each in pipelines:
        fill = each.baseline or each.recipe.fill
        rival = next(other for other in pipelines if other.recipe.top == each.recipe.top)
        about = {"probes": each.recipe.top, "fill": stage(fill), "cell_rmse": cell_errors[fill]}
        rows.append(about | scored.row(scored.predicted[each], rival))
    caption = Text(
        "Each fill with {share:.0%} of cells hidden: its error on those cells, and the nested error of an "
        "elastic net on the probes most correlated with age, against the training mean. With the mean, a new "
        "sample's gaps are estimated from its other probes. Interpolation leaks if the samples are sorted by "
        "age.",
        share=pipelines[0].hidden_share,
    )
    table = scored.table(
        "fills", caption, rows, ["probes", "fill", "cell_rmse", "mae", "mae_std_error", *_DIFFERENCE]
    )
    figure = Figure(
        "fills",
        Text("Nested error by fill and number of probes, with one standard error."),
        partial(_draw_curves, table.frame, "fill", "probes"),
    )
    most = table.frame[table.frame["probes"] == table.frame["probes"].max()].rename(
        columns={"fill": "pipeline"}
    )
    return _verdict(Text("Fills"), most), Section(Text("Fills"), [table, figure])


def scores(by_screen: dict[str, Floats]) -> Section:
    caption = Text("How the probes score under each screen, in all training samples.")
    return Section(
        Text("Scores of the probes"), [Figure("scores", caption, partial(_draw_scores, by_screen))]
    )


def learning_curve(
    pipelines: list[Pipeline], scored: Scored, sizes: dict[float, int]
) -> tuple[Text, Section]:
    rows: list[dict[str, Any]] = [
        {
            "pipeline": each.label,
            "samples": sizes[each.donor_share],
            **scored.row(scored.predicted[each], each),
        }
        for each in pipelines
    ]
    caption = Text("Nested error when only part of each training set is used.")
    table = scored.table("learning_curve", caption, rows, ["pipeline", "samples", "mae", "mae_std_error"])
    figure = Figure(
        "learning_curve",
        Text("Learning curves, with one standard error."),
        partial(_draw_curves, table.frame, "pipeline", "samples"),
    )
    half, whole = rows[1], rows[len(sizes) - 1]
    finding = Text(
        "From {fewer:,} to {more:,} training samples, the stack's MAE went from {before:.2f} to {after:.2f} "
        "years.",
        fewer=half["samples"],
        more=whole["samples"],
        before=half["mae"],
        after=whole["mae"],
    )
    return finding, Section(Text("Learning curves"), [table, figure])


def _verdict(topic: Text, frame: pd.DataFrame) -> Text:
    """Clearly better is beyond chance and by 2% of the error, since near twins differ by very little."""
    first = frame.iloc[0]
    better = frame[(frame["difference_high"] < 0) & (frame["mae"] < 0.98 * first["mae"])]
    values = {"topic": topic, "first": first["pipeline"], "mae": first["mae"]}
    if better.empty:
        return Text(
            "{topic}: nothing was clearly better than “{first}”, with an MAE of {mae:.2f} years.", **values
        )
    best = better.loc[better["mae"].idxmin()]
    return Text(
        "{topic}: “{best}” did better than “{first}”, with an MAE of {least:.2f} against {mae:.2f} years.",
        best=best["pipeline"],
        least=best["mae"],
        **values,
    )


def _draw_differences(frame: pd.DataFrame, canvas: Canvas) -> None:
    axes = canvas.axes(width=6.4, height=0.9 + 0.25 * len(frame))
    forest(axes, frame["pipeline"], frame[["difference", "difference_low", "difference_high"]])
    canvas.label(axes, x=Text("Difference in MAE (years); lower is better"))


def _draw_agreement(pipelines: list[Pipeline], scored: Scored, frame: pd.DataFrame, canvas: Canvas) -> None:
    panels = canvas.panels(
        len(pipelines), columns=3, height=2.6 if len(pipelines) <= 3 else 1.75, sharey=True
    )
    ages = scored.ages[scored.used]
    for axes, pipeline, fit in zip(panels, pipelines, frame["r_squared"], strict=False):
        axes.scatter(
            ages, scored.predicted[pipeline][scored.used], s=4, alpha=0.5, linewidths=0, rasterized=True
        )
        axes.plot(*[[ages.min(), ages.max()]] * 2, color="black", linewidth=0.7, linestyle="-")
        axes.text(0.04, 0.96, f"R² = {fit:.3f}", transform=axes.transAxes, va="top", fontsize=8)
        axes.set_title(str(pipeline.label), fontsize=8)
    canvas.figure.supxlabel(str(Text("True age (years)")), fontsize=9)
    canvas.figure.supylabel(str(Text("Predicted age (years)")), fontsize=9)


def _draw_curves(frame: pd.DataFrame, series: str, across: str, canvas: Canvas) -> None:
    axes = canvas.axes()
    for index, (label, part) in enumerate(frame.groupby(frame[series].map(str), sort=False)):
        # Set slightly apart, so that one error bar does not hide another.
        apart = part[across] * (1 + index * (0.05 if across == "probes" else 0.01))
        style = series_style(index, markers=True)
        axes.errorbar(apart, part["mae"], part["mae_std_error"], label=label, elinewidth=0.7, **style)
    if across == "probes":
        axes.set_xscale("log")
        axes.set_xticks(frame[across].unique(), [f"{count:,}" for count in frame[across].unique()])
    canvas.legend()
    canvas.label(axes, x=_HEADERS[across], y=_MAE)


def _draw_scores(by_screen: dict[str, Floats], canvas: Canvas) -> None:
    for axes, (screen, values) in zip(
        canvas.panels(len(by_screen), height=2.3), by_screen.items(), strict=True
    ):
        axes.hist(values, bins=40, log=True, color=COLOURS[0])
        axes.locator_params(axis="x", nbins=5)
        canvas.label(axes, x=_SCORE_AXES[screen], y=Text("Number of probes"))
