"""What a saved clock holds. The field names here, and in the classes inside, are the file format."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from cohortkit.clock._clocks.age import Ages, Clock
from cohortkit.clock._clocks.risk import RiskModel
from cohortkit.clock._data import Samples
from cohortkit.clock._data.sheet_columns import CONTROL
from cohortkit.clock._engine.folds import codes
from cohortkit.clock._engine.members import Tuning
from cohortkit.compute import Bools, Floats, Ints
from cohortkit.text import Text


@dataclass(frozen=True)
class Evaluation:
    """Summaries of how a clock did on the samples that it was trained on or applied to.

    Attributes
    ----------
    kind
        "nested"; "inner", for the optimistic folds that also tuned it; "new data"; or "recalibration".
    overall
        The measures of `metrics.accuracy`, and the counts and coverage of flags and intervals.
    subgroups, members, studies, groups, risks, calibration
        Error by age band, sex and study; by member; with each study held out; acceleration by group;
        the disease models beside their baselines; and their calibration. Empty where they do not apply.
    """

    kind: str
    overall: dict[str, float]
    subgroups: pd.DataFrame = field(default_factory=pd.DataFrame)
    members: pd.DataFrame = field(default_factory=pd.DataFrame)
    studies: pd.DataFrame = field(default_factory=pd.DataFrame)
    groups: pd.DataFrame = field(default_factory=pd.DataFrame)
    risks: pd.DataFrame = field(default_factory=pd.DataFrame)
    calibration: pd.DataFrame = field(default_factory=pd.DataFrame)


@dataclass(frozen=True)
class ClockModel:
    """A clock with its disease models and its record of accuracy.

    `sparse` is the stack's best elastic net as a clock of its own, named in `sparse_name`. `sexes` are the
    levels that adjusted disease models know, and `citation` credits a published table.
    """

    name: str
    clock: Clock
    confidence: float
    evaluation: Evaluation
    tunings: dict[str, Tuning] = field(default_factory=dict)
    risks: tuple[RiskModel, ...] = ()
    sexes: tuple[str, ...] = ()
    age_range: tuple[float, float] | None = None
    tissue: str | None = None
    citation: str | None = None
    sparse: Clock | None = None
    sparse_name: str | None = None


@dataclass(frozen=True, eq=False)
class People:
    """A sample sheet, and what it says of each column of the matrix. Never saved.

    `rows` gives each column's row of `table`. Everyone is a control where no disease is labelled.
    """

    table: pd.DataFrame
    ids: np.ndarray
    rows: Ints
    ages: Floats
    controls: Bools
    donors: Ints
    sex: np.ndarray | None = None
    study: np.ndarray | None = None
    disease: np.ndarray | None = None

    @classmethod
    def of(cls, samples: Samples) -> "People":
        n = len(samples.rows)
        labelled = samples.disease is not None and pd.notna(samples.disease).any()
        return cls(
            samples.table,
            samples.ids,
            samples.rows,
            samples.age,
            np.asarray(samples.disease == CONTROL) if labelled else np.ones(n, bool),
            codes(samples.donor, n),
            samples.sex,
            samples.study,
            samples.disease if labelled else None,
        )

    @property
    def sexes(self) -> tuple[str, ...]:
        return () if self.sex is None else tuple(sorted(set(self.sex[pd.notna(self.sex)])))

    @property
    def cases(self) -> Bools:
        return np.asarray(pd.notna(self.disease) & ~self.controls)

    @property
    def others(self) -> Text:
        """What to call those who are not controls."""
        return Text("Cases") if np.all(pd.notna(self.disease)) else Text("Cases and unlabelled")

    def by_row(self, chosen: Bools) -> Bools:
        """Marks on the matrix's samples, as marks on the rows of `table`."""
        marks = np.zeros(len(self.table), bool)
        marks[self.rows[chosen]] = True
        return marks

    @property
    def sheet(self) -> pd.DataFrame:
        """The rows of the matrix's samples."""
        return self.table.iloc[self.rows]


@dataclass(frozen=True, eq=False)
class Subjects:
    """The people, with the verdicts on them. Never saved.

    Attributes
    ----------
    predicted
        The ages that are shown: blank where too few probes were observed, unless forced.
    scored
        The samples that the evaluation counts.
    """

    people: People
    ages: Ages
    predicted: Floats
    half_width: Floats
    acceleration: Floats
    used: Bools
    scored: Bools
    risks: dict[str, Floats] = field(default_factory=dict)
    outcomes: dict[str, Floats] = field(default_factory=dict)
    folds: Ints | None = None
    replicates: pd.DataFrame | None = None
