"""Formulas, against formulaic and by hand."""

import json
from dataclasses import replace

import cattrs
import formulaic
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import CubicSpline

from cohortkit import InputError
from cohortkit.tables import Design, covariates_of, parse_formula


@pytest.fixture
def data():
    random = np.random.default_rng(0)
    n = 600
    return pd.DataFrame(
        {name: random.uniform(1, 5, n) for name in ("t", "x", "z", "u")}
        | {"d": random.integers(0, 2, n), "k": random.integers(1, 4, n)}
        | {"f": random.choice(list("abc"), n), "g": random.choice(["no", "yes"], n)}
    )


def fit(right_side, frame):
    return parse_formula(f"Surv(t, d) ~ {right_side}", frame).covariates(frame).fit()


def with_constant(matrix):
    return np.column_stack([np.ones(len(matrix)), matrix])


def assert_same_span(ours, theirs):
    assert ours.shape == theirs.shape
    assert_allclose(ours @ np.linalg.lstsq(ours, theirs)[0], theirs, atol=1e-8)


@pytest.mark.parametrize(
    "right_side",
    [
        *["1", "x + f", "x * f", "x:f", "f:g", "f * g", "f + f:g", "f:g + f:C(k)", "x:z + x:f", "x * f:g"],
        *[
            "(x + f + g)**2",
            "x * z * f - x:z:f",
            "log(x) + I(z**2) + I(-x**2 / z)",
            "poly(x, 3) * g",
            "scale(x):f",
        ],
    ],
)
def test_design_spans_what_formulaic_builds(data, right_side):
    theirs = np.asarray(formulaic.model_matrix(right_side, data), dtype=float)
    assert_same_span(with_constant(fit(right_side, data)[1].matrix), theirs)


def test_natural_spline_spans_scipys(data):
    knots = np.quantile(data.x, [0, 1 / 3, 2 / 3, 1])
    theirs = CubicSpline(knots, np.eye(4), bc_type="natural")(data.x)
    assert_same_span(with_constant(fit("ns(x, df=3)", data)[1].matrix), theirs)


def test_names_values_and_terms(data):
    design, arrays = fit('x * C(f, ref="b") + log(z) + (u > 3)', data)
    assert design.columns == ("x", "f[a]", "f[c]", "log(z)", "u > 3", "x:f[a]", "x:f[c]")
    assert [(term.label, term.start, term.stop) for term in design.terms][1::3] == [
        ("f", 1, 3),
        ("x:f", 5, 7),
    ]
    assert design.variables[1].levels == ("b", "a", "c")
    a, c = data.f == "a", data.f == "c"
    assert_array_equal(arrays.matrix.T, [data.x, a, c, np.log(data.z), data.u > 3, data.x * a, data.x * c])
    assert fit(". - k - f", data)[0].columns == ("x", "z", "u", "g[yes]")


def test_smooths(data):
    design, arrays = fit("vc(log(x), by=u) + vc(f, by=u) + s(z)", data)
    assert [smooth.label for smooth in design.smooths] == [
        "vc(log(x), by=u)",
        "vc(f[b], by=u)",
        "vc(f[c], by=u)",
        "s(z)",
    ]
    assert_array_equal(arrays.smooths[0], [np.log(data.x), data.u])
    assert_array_equal(arrays.smooths[2][0], data.f == "c")
    assert arrays.smooths[3][0] is None


@pytest.mark.parametrize(
    "name",
    [
        "dose_µg",
        "age (years)",
        "年龄（岁）",
        "血压 mmHg",
        "a.b",
        "BMI kg/m2",
        "IL-6",
        "5yr",
        "<script>",
        "$x$",
        "[red]",
        "class",
    ],
)
def test_unusual_names_need_no_quotes(data, name):
    frame = data.rename(columns={"x": name})
    for written in name, f"`{name}`":
        design, arrays = fit(f"{written} + log({written}) + z", frame)
        assert design.columns == (name, f"log({name})", "z")
        assert_array_equal(design.build(frame).matrix, arrays.matrix)


def test_a_name_that_reads_as_a_formula_does_not_take_it_over(data):
    frame = data.assign(**{"x + z": data.u, "=1+1": data.k, "a`b": data.t})
    assert fit("x + z", frame)[0].columns == ("x", "z")
    assert fit("`x + z` + `=1+1` + `a``b`", frame)[0].columns == ("x + z", "=1+1", "a`b")


def test_chinese_punctuation_and_letter_case(data):
    formula = parse_formula("Surv（log（T），D）～ X ＋ f", data)
    assert formula.logged_time() == "t"
    assert formula.covariates(data).fit()[0].columns == ("x", "f[b]", "f[c]")


def test_a_saved_design_rebuilds_its_columns(data):
    design, arrays = fit('scale(x) * f + C(k, ref=2) + ns(z, 3) + I(g == "yes") + vc(x, by=center(u))', data)
    loaded = cattrs.structure(json.loads(json.dumps(cattrs.unstructure(design))), Design)
    assert loaded == design
    for row in range(4):
        rebuilt = loaded.build(data.iloc[[row]].astype(str))
        assert_allclose(rebuilt.matrix[0], arrays.matrix[row], rtol=1e-14)
        assert_allclose(rebuilt.smooths[0][1], arrays.smooths[0][1][row])
    fixed = {"f": "c", "k": 3, "x": 2.0, "g": "no"}
    assert_array_equal(loaded.build(data, fixed).matrix, loaded.build(data.assign(**fixed)).matrix)
    with pytest.raises(InputError, match=r"'f' is 'new' in rows 1, 2.* has not seen"):
        loaded.build(data.assign(f="new"))


@pytest.mark.parametrize("source", ["__import__('os').getcwd()", "eval('1')", "x.mean()", "[x for x in z]"])
def test_a_design_from_a_file_cannot_run_code(data, source):
    design, _ = fit("x", data)
    term = replace(design.terms[0], parts=(replace(design.terms[0].parts[0], source=source),))
    with pytest.raises(InputError):
        replace(design, terms=(term,)).build(data)


def test_blanks_are_counted_by_column_and_levels_come_from_the_rows_used(data):
    data.loc[0, ["x", "f"]] = [np.nan, "rare"]
    data.loc[1, "f"] = None
    covariates = covariates_of(data, ["I(x > 2)", "f"])
    assert {name: np.flatnonzero(mask).tolist() for name, mask in covariates.blanks.items()} == {
        "x": [0],
        "f": [1],
    }
    design, arrays = covariates.fit()
    assert_array_equal(arrays.matrix, design.build(data[2:]).matrix)
    assert np.isnan(design.build(data[1:2]).matrix[0, 1:]).all()


def test_many_rows_with_some_left_out():
    values = np.random.default_rng(1).normal(size=(40_000, 3))
    values[::7, 1] = np.nan
    _, arrays = covariates_of(pd.DataFrame(values, columns=list("abc")), "a + b + c").fit()
    assert_array_equal(arrays.matrix, np.delete(values, np.s_[::7], axis=0))


def test_a_rare_column_is_not_called_constant(data):
    assert fit("x + rare", data.assign(rare=data.index == 1))[1].matrix[:, 1].sum() == 1


def test_outcomes():
    frame = pd.DataFrame({"a": [0, 1, np.nan], "b": [1, np.inf, 2], "t": [2, 3, 4], "s": [2, np.nan, 1]})
    for text in "Interval(a, b * 2) ~ 1", 'Surv(a, 2 * b, type="interval2") ~ 1':
        assert_array_equal(parse_formula(text, frame).interval(frame), [frame.a, frame.b * 2])
    for status in "s == 2", "s > 1", "event=s - 1", "!(s == 1)":
        assert_array_equal(
            parse_formula(f"Surv(t, {status}) ~ 1", frame).survival(frame).status, [1, np.nan, 0]
        )
    outcome = parse_formula("Surv(a, log(t + 0.5), s) ~ 1", frame).survival(frame, event=1)
    assert_array_equal([outcome.entry, outcome.time], [frame.a, np.log(frame.t + 0.5)])


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("Surv(t, d) ~ x + zz", "no column 'zz'. Did you mean 'z'"),
        ("t ~ x", r"must be Surv\(time, status\)"),
        ("Surv(t, d)", "one ~"),
        ("Surv(t, d) ~ x +", "ends too early"),
        ("Surv(t, d ~ x", "unexpected '~'"),
        ("Surv(t, d) ~ x z", "unexpected 'z'"),
        ("Surv(t, d) ~ x^2", r"I\(age\^2\)"),
        ("Surv(t, d) ~ x / z", r"inside I\(\)"),
        ("Surv(t, d) ~ x - z", r"I\(a - b\)"),
        ("Surv(t, d) ~ z + x > 2", r"inside I\(\)"),
        ("Surv(t, d) ~ x - 1", "own intercept"),
        ("Surv(t, d) ~ strata(f)", "not one of the functions"),
        ("Surv(t, d) ~ vc(x)", r"vc\(x, by=u\)"),
        ("Surv(t, d) ~ vc(x, by=f)", "one column of numbers"),
        ("Surv(t, d) ~ s(u):f", "interaction"),
        ("Surv(t, d) ~ log(f)", "not a number"),
        ('Surv(t, d) ~ I(f == "q")', "never holds 'q'"),
        ("Surv(t, d) ~ C(f, ref='q')", "reference level 'q'"),
        ("Surv(t, d) ~ C(x)", "600 different values"),
        ("Surv(log(k - 1), d) ~ x", r"log\(k - 1\) has no finite value in rows .* offset"),
        ("Surv(t, d) ~ x + I(0 * z + 0.1)", "is constant"),
        ("Surv(t, d) ~ x + u + z + I(x - 2 * z + 1)", "collinear with 'x', 'z' in"),
        ("Surv(t, d) ~ " + "(" * 100 + "x" + ")" * 100, "levels of nesting"),
    ],
)
def test_refusals(data, formula, message):
    with pytest.raises(InputError, match=message):
        parsed = parse_formula(formula, data)
        parsed.survival(data)
        parsed.covariates(data).fit()
