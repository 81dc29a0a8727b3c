"""Sample sheets, coefficient tables, the competition's files and the simulator."""

import numpy as np
import pandas as pd
import pytest

from cohortkit import InputError
from cohortkit.clock import competition_score, simulate, write_submission
from cohortkit.clock._data import MemoryMatrix, join_samples, open_matrix
from cohortkit.clock._published import coefficient_table

MATRIX = MemoryMatrix(np.array([[0.1, 0.2, 0.3, 0.4]]), ["cg01"], ["007", "b", "c", "d"])
SHEET = pd.DataFrame(
    {"sample_id": ["c", "x", "007", "b"], "age": [30, 40, 10, 20], "disease": ["Control", "flu", "flu", None]}
)


def test_samples_are_joined_by_id_and_none_is_lost():
    samples = join_samples(MATRIX, SHEET)
    np.testing.assert_allclose(samples.matrix.read(0, 1)[0], samples.age / 100, rtol=1e-6)
    assert samples.ids.tolist() == samples.table["sample_id"].tolist() == ["c", "x", "007", "b", "d"]
    assert samples.rows.tolist() == [0, 2, 3]
    assert pd.isna(samples.disease).tolist() == [False, False, True]
    assert samples.disease[0] == "control" != samples.disease[1]
    assert len(samples.notes) == 2
    assert join_samples(MATRIX, SHEET, need_age=False).matrix.samples.tolist() == ["c", "007", "b", "d"]


def test_a_chinese_sheet_with_semicolons(tmp_path):
    content = "样本信息表\n样本编号;年龄(岁);性别;疾病\n007;10,5;男;对照\nb;20岁;女;类风湿关节炎\n"
    (path := tmp_path / "samples.csv").write_bytes(content.encode("gbk"))
    samples = join_samples(MATRIX, path)
    assert samples.age.tolist() == [10.5, 20]
    assert samples.sex.tolist() == ["M", "F"]
    assert samples.disease.tolist() == ["control", "类风湿关节炎"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sample_id": ["b", "c", "b", "d"]}, "'b' is repeated in rows 1, 3"),
        ({"sample_id": list("wxyz")}, "matrix has '007'.*has 'w'"),
        ({"age": [30, 40, 999, 20]}, "999 in row 3"),
        ({"age": [30, 40, ">89", 20]}, "'>89' in row 3"),
        ({"disease": [1, 2, 2, 1]}, "option control"),
        ({"disease": ["control", "contrl", "flu", "flu"]}, "'contrl' in row 2"),
    ],
)
def test_a_doubtful_sheet_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        join_samples(MATRIX, SHEET.assign(**change))


def test_options_settle_doubts():
    sheet = SHEET.rename(columns={"age": "age (y)"}).assign(age_months=120, disease=[1, 2, 2, 1])
    with pytest.raises(InputError, match="could each be age"):
        join_samples(MATRIX, sheet, control="1")
    samples = join_samples(MATRIX, sheet, age="age_months", control="1")
    assert samples.age.tolist() == [10] * 3
    assert samples.disease.tolist() == ["control", "2", "control"]


def test_coefficient_tables():
    horvath, hannum = coefficient_table("horvath2013"), coefficient_table("hannum2013")
    assert (len(horvath.probes), horvath.log_linear, len(hannum.probes), hannum.log_linear) == (
        353,
        True,
        71,
        False,
    )
    table = pd.DataFrame({"term": ["cg01", "(Intercept)"], "coefficient": [2.0, 5.0]})
    assert (coefficient_table(table).intercept, coefficient_table(table).probes.tolist()) == (5, ["cg01"])
    for bad, message in [
        (table[:1], "intercept"),
        (table.iloc[[0, 0, 1]], "repeats"),
        ("horvat", "horvath2013"),
    ]:
        with pytest.raises(InputError, match=message):
            coefficient_table(bad)


def test_the_competitions_score_and_submission(tmp_path):
    assert competition_score([30, 50, 70, 60, 80], [32, 47, 70, 66, 76], [0, 0, 0, 1, 1]) == pytest.approx(
        31 / 12
    )
    write_submission(path := tmp_path / "submit.txt", ["test2", "test1"], [-0.001, 61.237])
    with pytest.raises(InputError, match="'test1'"):
        write_submission(path, ["test1"], [np.nan])
    assert path.read_text() == "sample_id,age\ntest2,0.00\ntest1,61.24\n"


@pytest.mark.parametrize(
    ("layout", "matrix", "sheet"),
    [
        ("plain", "betas.csv", "samples.csv"),
        ("competition", "traindata.csv", "trainmap.csv"),
        ("geo", "series_matrix.txt", None),
    ],
)
def test_each_simulated_layout_reads_back(tmp_path, layout, matrix, sheet):
    cohort = simulate(
        40, 130, missing=0.1, absent=0.1, cases=0.4, diseases=2, sort_by_disease=True, replicates=0.2
    )
    cohort.write(tmp_path, layout)
    with open_matrix(tmp_path / matrix) as betas:
        samples = join_samples(betas, sheet and tmp_path / sheet)
        np.testing.assert_allclose(samples.matrix.read(0, 130), cohort.betas, atol=3e-7)
    assert samples.age.tolist() == cohort.samples["age"].tolist()
    assert samples.disease.tolist() == cohort.samples["disease"].tolist()
    assert samples.sex.tolist() == cohort.samples["sex"].tolist()


def test_the_simulator_has_its_stated_truth():
    cohort = simulate(2000, 300, strong=0.1, cases=0.5, missing=0.15, studies=1)
    cases, gap = cohort.samples["disease"] != "control", cohort.truth["acceleration"]
    assert gap[cases].mean() - gap[~cases].mean() == pytest.approx(3, abs=0.35)
    assert gap[~cases].std() == pytest.approx(2.5, abs=0.17)
    assert cohort.betas.isna().mean(axis=None) == pytest.approx(0.15, abs=0.003)
    new = cohort.new_samples(500)
    slopes = new.betas.T.corrwith(pd.Series(new.truth["biological_age"].to_numpy(), new.betas.columns))
    assert np.corrcoef(slopes, cohort.probe_truth["age_effect"])[0, 1] > 0.6
    assert simulate(5, 100, epicv2=True).betas.index[:3].tolist() == [
        "cg00000001_TC11",
        "cg00000001_TC12",
        "cg00000002_TC11",
    ]
    assert simulate(probes=5, ages=[30, 40], biological_ages=[35, 38]).truth["acceleration"].tolist() == [
        5,
        -2,
    ]


def test_ids_that_differ_only_in_case_are_paired_unless_in_doubt():
    assert join_samples(MATRIX, SHEET.assign(sample_id=["C", "D", "007", "b"])).rows.tolist() == [0, 1, 2, 3]
    assert join_samples(MATRIX, SHEET.assign(sample_id=["C", "c", "007", "b"])).rows.tolist() == [1, 2, 3]


def test_ids_that_r_renamed_still_match_unless_that_leaves_doubt():
    matrix = MemoryMatrix(np.zeros((1, 3)), ["cg01"], ["X9340.R01", "a.b", "X7"])
    sheet = pd.DataFrame({"sample_id": ["a-b", "7", "9340-R01", "a_b", "a+b"], "age": [1, 2, 3, 4, 5]})
    joined = join_samples(matrix, sheet)
    assert joined.matrix.samples.tolist() == ["X7", "X9340.R01"]
    assert joined.age.tolist() == [2, 3]


@pytest.mark.parametrize(
    ("well", "ill"), [("unaffected", "affected"), ("normal", "abnormal"), ("healthy", "unhealthy")]
)
@pytest.mark.parametrize("blank", ["missing", "未知"])
def test_opposite_labels_are_no_typos_and_an_unknown_status_is_no_disease(well, ill, blank):
    sheet = pd.DataFrame({"sample_id": MATRIX.samples, "age": 30, "disease": [well, ill, blank, well]})
    assert join_samples(MATRIX, sheet).disease.tolist() == ["control", ill, None, "control"]


def test_age_at_last_birthday_is_in_years():
    sheet = pd.DataFrame({"sample_id": MATRIX.samples, "age_last_birthday": [30, 40, 50, 60]})
    assert join_samples(MATRIX, sheet, age="age_last_birthday").age.tolist() == [30, 40, 50, 60]
