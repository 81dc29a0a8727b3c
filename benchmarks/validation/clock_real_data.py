"""The clock's figures on public cohorts: error, coverage, flags, absent probes and recalibration.

Run as ``python -m benchmarks.validation.clock_real_data FOLDER``, where FOLDER holds the clock_* files.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, logit

import cohortkit as ck

LARGE = ("blood_gse40279", "brain_gse74193")
COHORTS = (*LARGE, "blood_gse42861")
STORED_FOLDS = {"folds": "fold5", "inner_folds": "fold10", "train_on": "all"}
DRAWS = 100


def read(folder: Path, name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    betas = pd.read_csv(folder / f"clock_{name}_betas.csv.gz", index_col=0)
    sheet = pd.read_csv(folder / f"clock_{name}_samples.csv")
    return betas[sheet["sample_id"]], sheet


def score(predicted: pd.DataFrame) -> dict[str, float]:
    given = predicted.dropna(subset="age_low")
    return {
        "n": len(predicted),
        "mae": (predicted["predicted_age"] - predicted["age"]).abs().mean(),
        "flagged": predicted["unfamiliar"].mean(),
        "half_width": (given["age_high"] - given["predicted_age"]).median(),
        "covered": given["age"].between(given["age_low"], given["age_high"]).mean(),
    }


def nested(folder: Path) -> pd.DataFrame:
    tables = {}
    for name in COHORTS:
        result = ck.fit_clock(*read(folder, name), **STORED_FOLDS)
        tables[name] = result.augment()
        print(name, result, result.evaluation.risks, sep="\n", flush=True)
    tables["together"] = pd.concat(tables)
    constant = ck.fit_clock(*read(folder, LARGE[1]), interval="constant", **STORED_FOLDS).augment()
    for width, table in (("scaled", tables[LARGE[1]]), ("constant", constant)):
        tables[f"brain over 60, {width}"] = table[table["predicted_age"] > 60]
    return pd.DataFrame({name: score(table) for name, table in tables.items()}).T


def replicates(folder: Path) -> str:
    """The pairs found in the brain cohort when its donors are withheld."""
    betas, sheet = read(folder, LARGE[1])
    found = ck.fit_clock(betas, sheet.drop(columns="donor"), model="ridge", validate=False).replicates
    donors = sheet.set_index("sample_id")["donor"]
    true = (donors[found["sample_id"]].to_numpy() == donors[found["other_id"]].to_numpy()).sum()
    sizes = donors.value_counts()
    return f"Replicates: {true} of {(sizes * (sizes - 1) // 2).sum()} pairs, and {len(found) - true} others"


def shifts(betas: pd.DataFrame, rng: np.random.Generator) -> dict[str, pd.DataFrame]:
    logits = logit(betas.clip(1e-3, 1 - 1e-3))
    return {
        "ordinary": betas,
        "logit shift of spread 0.5": expit(logits.add(rng.normal(0, 0.5, len(betas)), axis=0)),
        "logit shift of +0.5": expit(logits + 0.5),
        "compressed by 10%": 0.5 + 0.9 * (betas - 0.5),
        "compressed by 2%": 0.5 + 0.98 * (betas - 0.5),
        "15% of probes absent": betas[rng.random(len(betas)) > 0.15],
    }


def recalibrated_coverage(clock, betas: pd.DataFrame, sheet: pd.DataFrame, draws: int, rng) -> float:
    shares = []
    for _ in range(draws):
        known = np.isin(np.arange(len(sheet)), rng.choice(len(sheet), 20, replace=False))
        table = clock.predict(betas, sheet.assign(age=sheet["age"].where(known)), recalibrate=True)
        shares.append(sheet["age"].between(table["age_low"], table["age_high"])[~known].mean())
    return float(np.mean(shares))


def held_out_shifts(folder: Path, name: str) -> pd.DataFrame:
    betas, sheet = read(folder, name)
    rng, tables, restored = np.random.default_rng(0), {}, []
    for _, held in sheet.groupby("fold5"):
        held = held.reset_index(drop=True)
        clock = ck.fit_clock(betas, sheet[sheet["fold5"] != held["fold5"][0]], validate=False)
        shifted = shifts(betas[held["sample_id"]], rng)
        for kind, values in shifted.items():
            tables.setdefault(kind, []).append(clock.predict(values, held, force=True))
        restored.append(
            recalibrated_coverage(clock, shifted["logit shift of spread 0.5"], held, DRAWS // 5, rng)
        )
    print(f"{name}: coverage of shifted samples after recalibration on 20: {np.mean(restored):.3f}")
    return pd.DataFrame({kind: score(pd.concat(parts)) for kind, parts in tables.items()}).T


def held_out_sites(folder: Path) -> pd.DataFrame:
    """Each site of the blood cohort as a new study, with intervals from the other sites' pooled errors."""
    betas, sheet = read(folder, LARGE[0])
    rng, tables, restored = np.random.default_rng(0), {}, {}
    for site, held in sheet.groupby("site"):
        clock = ck.fit_clock(betas, sheet[sheet["site"] != site], validate=False)
        own = betas[held["sample_id"]], held.reset_index(drop=True)
        tables[site], restored[site] = clock.predict(*own), recalibrated_coverage(clock, *own, DRAWS, rng)
    tables["together"] = pd.concat(tables)
    return pd.DataFrame({site: score(table) for site, table in tables.items()}).T.assign(
        recalibrated=restored
    )


def transfers(folder: Path) -> pd.DataFrame:
    rows, rng = {}, np.random.default_rng(0)
    for source, target in (LARGE, LARGE[::-1], (LARGE[0], "brain_gse38608"), (LARGE[1], "brain_gse38608")):
        betas, sheet = read(folder, target)
        sheet = sheet[["sample_id", "age"]]
        clock = ck.fit_clock(*read(folder, source), shared_with=betas, validate=False)
        row = {"probes": clock.glance()["probes"][0], **score(clock.predict(betas, sheet))}
        if len(sheet) > 20:
            row["recalibrated"] = recalibrated_coverage(
                clock, betas.loc[clock.tidy()["term"][1:]], sheet, DRAWS, rng
            )
        rows[f"{source} to {target}"] = row
    return pd.DataFrame(rows).T


if __name__ == "__main__":
    warnings.simplefilter("ignore", ck.StatisticalWarning)
    pd.set_option("display.width", 200, "display.max_columns", 20, "display.precision", 3)
    data = Path(sys.argv[1])
    print(nested(data), replicates(data), held_out_sites(data), sep="\n", flush=True)
    print(*(held_out_shifts(data, name) for name in LARGE), transfers(data), sep="\n")
