"""Columns under another spelling are read, and what would be misread is refused."""

import numpy as np
import pandas as pd
import pytest

from rbridge.methods import imputation

MODEL = {"target": "PAXSTEP", "predictors": ["PAXINTEN"], "n_impute": 1, "seed": 1, "n_jobs": 1}


@pytest.fixture(scope="module")
def tables():
    return imputation.simulate(n_psus=4, people_per_psu=2, n_days=1, n_missing_psus=1, seed=1)


@pytest.fixture(scope="module")
def rows(tables):
    return imputation.prepare(*tables).query("PAXINTEN > 0")[::3].reset_index(drop=True)


def in_three_files(rows, folder, change):
    for number in range(3):
        part = rows[rows["SEQN"] // 3 == number]
        (part if number else change(part)).to_parquet(folder / f"{number}.parquet", index=False)
    return folder


@pytest.mark.parametrize("spell", [str.lower, " {} ".format, lambda name: f"{name[:3]} {name[3:]}"])
def test_known_columns_are_read_whatever_their_case_and_spaces(tables, spell):
    minutes, people = tables
    odd = minutes.rename(
        columns={name: spell(name) for name in vars(imputation.Columns()).values()}
    )
    prepared = imputation.prepare(odd, people.rename(columns={"SEQN": spell("SEQN")}))
    pd.testing.assert_frame_equal(prepared, imputation.prepare(minutes, people))
    pd.testing.assert_frame_equal(imputation.cadence(odd), imputation.cadence(minutes))


def test_a_file_that_spells_columns_otherwise_keeps_its_values(rows, tmp_path):
    names = {"PAXSTEP": "paxstep", "PAXINTEN": "PAXINTEN ", "BMXHT": "bmxht"}
    folder = in_three_files(rows, tmp_path, lambda part: part.rename(columns=names))
    found, expected = (imputation.impute(data, **MODEL).completed(0) for data in (folder, rows))
    columns = list(names)
    pd.testing.assert_frame_equal(found[columns], expected[columns], check_dtype=False)


def test_a_file_with_another_name_for_a_column_is_refused(rows, tmp_path):
    in_three_files(rows, tmp_path, lambda part: part.rename(columns={"PAXSTEP": "steps"}))
    with pytest.raises(ValueError, match="0.parquet has no column 'PAXSTEP', but has 'steps'"):
        imputation.impute(tmp_path, **MODEL)


def test_stacked_tables_with_two_spellings_are_refused(rows):
    stacked = pd.concat([rows[:99].rename(columns={"PAXINTEN": "paxinten"}), rows[99:]])
    for read in (imputation.cadence, lambda data: imputation.impute(data, **MODEL)):
        with pytest.raises(ValueError, match="under 'paxinten' in rows where 'PAXINTEN' is"):
            read(stacked)
    with pytest.raises(ValueError, match="could both be 'PAXINTEN'"):
        imputation.cadence(stacked.rename(columns={"PAXINTEN": "Paxinten"}))


def test_codes_for_missing_steps_are_refused(tables, rows):
    minutes = tables[0]
    with pytest.raises(ValueError, match="'PAXSTEP' holds -1"):
        imputation.prepare(minutes.fillna({"PAXSTEP": -1}))
    for name in ("PAXSTEP", "PAXINTEN"):
        text = rows.assign(**{name: rows[name].astype(str).mask(rows.index == 3, ".")})
        with pytest.raises(ValueError, match=f"'{name}' is text but mostly numbers"):
            imputation.impute(text, **MODEL)


def test_a_column_has_one_meaning():
    with pytest.raises(ValueError, match="'PAXINTEN' two meanings"):
        imputation.Columns(steps="PAXINTEN")


def test_pool_reads_degrees_of_freedom_under_another_spelling():
    fits = [pd.DataFrame({"Estimate": [k], "std_error": 1.0, "DF_complete": 7}) for k in (0.0, 1.0)]
    assert np.array_equal(imputation.pool(fits).variance["df_complete"], [7])
