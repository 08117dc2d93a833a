"""Tracing by a table's shape and by elimination, against made-up values. It needs no R."""

import numpy as np
import pandas as pd
import pytest

from rbridge.reproducing.tracing.claims import trace, values_printing
from rbridge.reproducing.tracing.passages import as_passages


def computed(*statements, doubt=""):
    """Each statement has tables, each table its headings and rows, and NaN is a value left out."""
    noise = np.random.default_rng(0).lognormal(0, 2, (150, 4)).round(2)
    tables = [(10 * n, one) for n, own in enumerate(statements) for one in own]
    tables.append((999, (["u", "v", "x", "y"], {f"case{k}": row for k, row in enumerate(noise)})))
    records = [
        (float(value), 0.0, headings[k], label, f"t{at}", "a.R", step, step, doubt, at, n, k)
        for at, (step, (headings, rows)) in enumerate(tables)
        for n, (label, row) in enumerate(rows.items())
        for k, value in enumerate(row)
        if value == value
    ]
    names = "value unit column row source script line statement rests_on object row_number"
    table = pd.DataFrame(records, columns=[*names.split(), "column_number"])
    return table.astype(dict.fromkeys(["column", "row", "source", "script"], "category"))


def claims_of(values, *lines):
    passages = as_passages("a", (("", line.replace("|", "\t")) for line in lines))
    return trace(passages, values, pd.Series([""] * 1000))[0]


def unsettled(values, *lines):
    """Each number that is not traced, with ours if it differs."""
    claims = claims_of(values, *lines)
    left = claims[claims["status"] != "traced"].itertuples()
    return {one.printed: one.ours if one.status == "differs" else None for one in left}


def model(n, **terms):
    return [(["estimate", "std_error"], terms), (["n", "aic"], {"": [n, 311.2 + n]})]


MODELS = computed(
    model(71, age=[0.4312, 0.041], dose=[1.2871, 0.032], sex=[-0.7514, 0.053]),
    model(64, age=[0.5127, 0.062], dose=[1.3652, 0.044], sex=[-0.6233, 0.071]),
    model(48, age=[0.3861, 0.083], dose=[1.1046, 0.091], sex=[-0.8418, 0.024]),
)
TABLE = """|(1)|(2)|(3)
Age|0.431|0.513|0.386
|(0.04)|(0.06)|(0.08)
Dose|1.287|1.365|1.105
|(0.03)|(0.04)|(0.09)
Sex|-0.751|-0.623|-0.842
|(0.05)|(0.07)|(0.02)
Cases|71|64|48"""


@pytest.mark.parametrize(
    ("right", "printed", "expected"),
    [
        ("", "", {}),
        ("1.365", "1.415", {"1.415": 1.3652}),
        # Another model has this very error.
        ("(0.07)", "(0.09)", {"0.09": 0.071}),
    ],
)
def test_a_column_of_a_table_may_be_a_model(right, printed, expected):
    assert unsettled(MODELS, *TABLE.replace(right, printed).splitlines()) == expected


def test_errors_of_another_kind_are_neither_traced_nor_accused():
    errors = iter(["|(0.05)|(0.11)|(0.12)", "|(0.14)|(0.13)|(0.16)", "|(0.17)|(0.09)|(0.18)"])
    lines = [next(errors) if "(0." in line else line for line in TABLE.splitlines()]
    left = unsettled(MODELS, *lines)
    assert len(left) == 9 and not any(left.values())


SHARES = {"1": [0.6875, 0.25, 0], "2": [0.5882, 0.2353, 0.1765], "3": [0.3333, 0.6667, 0]}
SHARES["4"] = [0.1429, 0.4286, 0.4286]


def test_whole_percentages_and_zeros_are_traced_by_their_order():
    rows = ["First|69|25|0", "Second|59|24|18", "Third|33|67|0", "Fourth|14|43|43"]
    assert unsettled(computed([(["stay", "rise", "go"], SHARES)]), *rows) == {}


COUNTS = {"Asthma": [13, 2], "Gout": [6, 9], "Stroke": [3, 0], "Angina": [8, 4], "Ulcer": [5, 7]}


def test_small_counts_are_traced_by_their_rows_names():
    values = computed([(["drug", "placebo"], COUNTS)])
    rows = [f"{name}|{a}|{b}" for name, (a, b) in sorted(COUNTS.items())]
    assert unsettled(values, "|Drug|Placebo", *rows) == {}
    wrong = [f"{name}|{a}|{b}" for name, (a, b) in zip(COUNTS, [(9, 3), (4, 6)] * 3, strict=False)]
    assert unsettled(values, "|Drug|Placebo", *wrong) == dict.fromkeys("9346")


MEANS = {
    "north": [12.341, 3.217, 0.051, 45.62],
    "south": [14.872, 2.964, 0.073, 51.38],
    "east": [11.096, 4.482, 0.064, 39.75],
    "west": [16.523, 3.749, 0.088, 47.91],
    "centre": [13.658, 2.531, 0.042, 43.27],
}


@pytest.mark.parametrize(
    ("ours", "n_unsettled"), [([np.nan] * 4, 4), ([11.096, 0.071, np.nan, 39.75], 1)]
)
def test_a_row_or_a_cell_that_the_run_lacks_is_not_accused(ours, n_unsettled):
    printed = MEANS | {"east": [11.096, 0.071, 0.064, 39.75]}
    rows = ["|".join([name, *map(str, row)]) for name, row in printed.items()]
    rival = {"east": [11.5, 0.08, 0.06, 41.0]}
    values = computed([(list("acex"), MEANS | {"east": ours})], [(list("acex"), rival)])
    left = unsettled(values, *rows)
    assert len(left) == n_unsettled and not any(left.values())


def test_a_slip_among_unlabelled_values_is_found_by_their_order():
    values = computed(
        [(["Min", "1Q", "Median", "3Q", "Max"], {"": [-2.014, -0.308, 0.011, 0.425, 1.291]})]
    )
    assert unsettled(values, "Errors|-2.014|-0.308|0.011|0.473|1.291") == {"0.473": 0.425}


@pytest.mark.parametrize(
    ("rival", "printed", "expected"),
    [
        ([1, 2.9, 0.089], "18.4", {"18.4": 20.94}),
        ([1, 16.2, 0.00006], "18.4", dict.fromkeys(["1", "18.4", "<.001"])),
        ([1, 2.9, 0.089], "58.4", dict.fromkeys(["1", "58.4", "<.001"])),
    ],
)
def test_a_test_with_only_a_bound_is_found_if_no_other_row_could_be_meant(rival, printed, expected):
    fit = (["Estimate", "Std. Error"], {"dose": [0.3712, 0.1043]})
    tests = (["Df", "Chisq", "Pr(>Chisq)"], {"m1": [1, 20.94, 0.0000047], "m2": rival})
    text = f"Dose mattered (b = 0.371, SE = 0.104). It helped, χ²(1) = {printed}, p < .001."
    assert unsettled(computed([fit, tests]), text) == expected


def test_an_estimate_is_the_value_between_its_limits():
    row = {"binomial": [11, 13, 0.84615, 0.54553, 0.98079]}
    values = computed([(["successes", "trials", "probability", "low", "high"], row)])
    left = unsettled(values, "Most did (79.11%, 95% CI [54.55, 98.08]).")
    assert left == {"79.11%": pytest.approx(84.615)}


def test_a_paragraphs_p_values_bear_one_another_out_in_one_table():
    rows = {"a": [6.549e-6], "b": [3.617e-5], "c": [5.978e-9], "d": [0.5]}
    values = computed([(["p_value"], rows)])
    said = ["It rose (p = 6.5e-6).", "So did the next (p = 3.6e-5).", "One fell (p = 6.0e-9)."]
    assert unsettled(values, " ".join(said)) == {}
    assert list(unsettled(values, said[0])) == ["6.5e-6"]


def test_a_row_whose_cells_ran_together_is_still_read():
    values = computed([(["mean"], {"a": [92.381], "b": [34.382], "c": [58.007], "d": [7.935]})])
    claims = claims_of(values, "Control mean 92.38 34.38 58.01 7.94||")
    assert claims["status"].tolist() == ["traced"] * 4


def test_limits_that_the_run_does_not_give_are_no_slips():
    test = (["t", "df", "p_value", "high"], {"Welch": [-1.0022, 124.5101, 0.1591, 0.1177]})
    shift = (["difference", "ci_lower", "ci_upper"], {"q": [0.1605, -0.8712, 0.6693]})
    said = "It was no faster, t(124.51) = 1.00, p = .159, d = .16 [-.156, .477]."
    assert set(unsettled(computed([test, shift]), said).values()) == {None}


def test_a_p_value_that_matches_another_column_places_no_slip():
    headings = ["num Df", "den Df", "MSE", "F", "Pr(>F)"]
    rows = {"group": [1, 153, 0.5389, 5.8933, 0.0164], "time": [1, 153, 0.1484, 8.1885, 0.0048]}
    said = "The group had no effect, F(1, 153) = 0.38, p = .539."
    assert unsettled(computed([(headings, rows)]), said).get("0.38") is None


SHARES_IN_ORDER = {"funded": 61.55, "abroad": 18.75, "aged": 92.64, "twins": 13.35, "shift": 41.2}


@pytest.mark.parametrize(("moved", "n_traced"), [(0, 5), (4, 0)])
def test_short_numbers_are_traced_by_their_words_and_their_order(moved, n_traced):
    values = computed(*([([f"percent {k}"], {"": [x]})] for k, x in SHARES_IN_ORDER.items()))
    said = [f"Of the rest, {x + moved:.0f}% were {k}." for k, x in SHARES_IN_ORDER.items()]
    claims = claims_of(values, " ".join(said))
    traced = claims[claims["status"] == "traced"]
    assert len(claims) == 5 and traced["ours"].tolist() == [*SHARES_IN_ORDER.values()][:n_traced]


def test_the_words_beside_a_number_choose_among_values_that_print_alike():
    rows = {"leptin": [0.0412], "insulin": [0.0408], "ghrelin": [0.0236], "glucagon": [0.0243]}
    said = "Insulin fell (p = .041), and so did glucagon (p = .024)."
    said += " Leptin rose (p = .041), as did ghrelin (p = .024)."
    claims = claims_of(computed([(["p_value"], rows)]), said)
    assert claims["ours"].tolist() == [0.0408, 0.0243, 0.0412, 0.0236]


def test_digits_that_change_with_the_machine_make_no_difference():
    values = computed([(["estimate", "se", "t"], {"dose": [0.77684528097, 0.1043, 7.4482]})])
    assert unsettled(values, "Dose|0.7768452809779366|0.1043|7.4482") == {}
    assert list(unsettled(values, "Dose|0.7768552809779366|0.1043|7.4482").values()) == [
        0.77684528097
    ]


def test_a_run_that_computed_nothing_traces_nothing():
    assert unsettled(computed().iloc[:0], "It rose (b = 0.371, SE = 0.104).") == dict.fromkeys(
        ["0.371", "0.104"]
    )


@pytest.mark.parametrize(
    ("text", "roles"),
    [
        ("All rose (ps = .04, .21 and .003).", ["p"] * 3),
        ("With 95% CIs, they are: 175 [97, 253].", ["estimate", "limit", "limit"]),
        ("Sodium was 140±5 in all.", ["", ""]),
    ],
)
def test_a_label_serves_a_list_but_not_the_estimate_before_its_limits(text, roles):
    assert claims_of(computed(), text)["role"].tolist() == roles


def test_a_number_of_many_digits_takes_no_more_memory():
    values = computed([(["total"], {"a": [123456789012345.0], "b": [133456789012345.0]})])
    assert unsettled(values, "The total was 123,456,789,012,345 in all.") == {}


def test_a_count_that_a_row_repeats_does_not_differ():
    table = TABLE.replace("Cases|71|64|48", "Cases|71|71|48").splitlines()
    assert not any(unsettled(MODELS, *table).values())


@pytest.mark.parametrize(
    ("heading", "levels"), [("angle", [130, 160, 190, 220]), ("id", [131, 164, 192, 227])]
)
def test_a_column_that_only_numbers_its_rows_holds_no_results(heading, levels):
    def n_traced(heading, levels):
        values = computed([([heading], {f"shape{k}": [k] for k in levels})])
        claims = claims_of(values, "They saw {}, {}, {} and {}.".format(*levels))
        return claims["status"].eq("traced").sum()

    assert (n_traced(heading, levels), n_traced("visits", [131, 164, 192, 227])) == (0, 4)


def test_a_share_is_not_taken_for_a_p_value_by_its_first_letter():
    rows = {"north": [1063, 0.91506], "south": [2417, 0.62154], "east": [3188, 0.47041]}
    printed = [f"{name}|{n}|{share:.1%}" for name, (n, share) in rows.items()]
    assert unsettled(computed([(["n", "p_female"], rows)]), *printed) == {}


def test_the_minus_of_an_equation_is_no_contrary_sign():
    rows = {"lag": [0.2081, 1.912], "rate": [-0.7552, -2.853], "gap": [-0.0911, -2.434]}
    said = "It is 0.208 x (1.91) - 0.755 r (-2.85) - 0.0911 e (-2.43)."
    assert unsettled(computed([(["Estimate", "t value"], rows)]), said) == {}


@pytest.mark.filterwarnings("error")
def test_a_value_near_the_largest_float_gives_no_warning():
    values = computed([(["estimate", "se"], {"dose": [0.3712, 0.1043], "odd": [1e308, 1e308]})])
    assert unsettled(values, "Dose mattered (b = 0.371, SE = 0.104).") == {}


@pytest.mark.parametrize(("doubt", "ours"), [("a failure", 3.5589), ("draws without a seed", None)])
def test_a_failure_excuses_no_slip_in_a_result_that_it_has_not_moved(doubt, ours):
    row = {"dose": [0.3712, 0.1043, 3.5589]}
    values = computed([(["estimate", "se", "t value"], row)], doubt=doubt)
    assert unsettled(values, "Dose mattered (b = 0.371, SE = 0.104, t = 3.86).") == {"3.86": ours}


def test_a_dash_between_limits_may_be_the_upper_ones_minus():
    values = computed([(["estimate", "low", "high"], {"dose": [-37.312, -43.041, -31.522]})])
    assert unsettled(values, "Dose mattered (b = -37.3, 95% CI = -43.0-31.5).") == {}


def test_a_number_with_a_symbol_of_its_own_is_not_held_against_a_limit():
    values = computed(
        [(["t", "df", "p", "low", "high"], {"": [1.5813, 91.582, 0.1172, -0.07, 0.61]})]
    )
    text = "It held (t(91.58) = 1.58, p = .117, BF₁₀ = 0.51)."
    assert unsettled(values, text) == {"0.51": None}


def test_a_rows_own_limits_come_before_walds():
    row = {"": [1.2216, 0.1837, 0.8574, 1.5838]}
    values = computed([(["mean difference", "se", "low", "high"], row)])
    claims = claims_of(values, "The mean difference was 1.22 (SE = 0.184, 95% CI [0.86, 1.58]).")
    assert claims["ours"].tolist() == row[""]


def test_the_codes_own_limits_come_before_those_of_rbridges_table():
    fit = (["estimate", "conf_low", "conf_high"], {"dose": [1.2216, 0.8574, 1.5838]})
    values = computed([fit], [(["2.5 %", "97.5 %"], {"dose": [0.8611, 1.5792]})])
    claims = claims_of(values, "The effect of dose was b = 1.222, 95% CI [0.86, 1.58].")
    assert claims["ours"].tolist() == [1.2216, 0.8611, 1.5792]


def test_an_estimate_differs_though_its_row_has_no_p_value():
    headings = ["estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high"]
    values = computed([(headings, {"rural": [177.83, 12.47, 14.26, np.nan, 153.41, 202.25]})])
    text = "Rural counties had higher rates (beta = 187.8, 95% CI 153.4 to 202.3)."
    assert unsettled(values, text) == {"187.8": 177.83}


def test_a_difference_is_not_set_against_a_mean_outside_its_limits():
    headings = ["mean of x", "t", "p_value", "low", "high"]
    values = computed([(headings, {"": [3.6395, 2.8013, 0.0062, 0.5012, 2.9034]})])
    text = "They were younger (M = 1.70, 95% CI [0.501, 2.903], t = 2.801, p = 0.0062)."
    assert unsettled(values, text) == {"1.70": None}


def test_an_f_is_not_set_against_a_coefficients_t():
    headings = ["estimate", "std_error", "statistic", "p_value"]
    values = computed([(headings, {"dose": [1.2871, 0.4243, 3.0336, 0.0037]})])
    text = "Dose mattered (b = 1.287, SE = 0.424, {} = 3.461, p = 0.0037)."
    assert unsettled(values, text.format("t")) == {"3.461": 3.0336}
    assert unsettled(values, text.format("F")) == {"3.461": None}


def test_a_bound_is_borne_out_past_a_cell_that_came_out_otherwise():
    terms = {"a": [1.0808, 0.0736, 1e-9], "b": [1.3421, 0.0612, 1e-7], "c": [0.5714, 0.0833, 1e-8]}
    values = computed([(["estimate", "std_error", "p_value"], terms)])
    rows = ["a|1.081|0.192|<.001", "b|1.342|0.192|<.001", "c|0.571|0.216|<.001"]
    assert unsettled(values, "Term|B|SE|p", *rows) == {"0.192": None, "0.216": None}


@pytest.mark.parametrize("hours", [(24, 72, 120), (24, 72, 24, 72)])
def test_the_levels_that_group_a_summary_are_no_results(hours):
    means = [4.3127, 5.8461, 7.1093, 9.5532]
    rows = [(f"{hour}|{mean:.3f}", [hour, mean]) for hour, mean in zip(hours, means, strict=False)]
    values = computed([(["hour", "mean"], {f"r{n}": row for n, (_, row) in enumerate(rows)})])
    values["row"] = values["row"].str.replace(r"^r\d", "", regex=True).astype("category")
    lines = ["Species|Hour|Mean", *(f"Pine|{text}" for text, _ in rows)]
    assert unsettled(values, *lines) == dict.fromkeys(map(str, hours))


def test_a_copy_with_fewer_digits_does_not_outbid_its_value():
    spreads = [(["mean", "sd"], {"wage": [7.9193, 0.55]}), (["sd"], {"wage": [0.55007]})]
    values = computed(*([one] for one in spreads))
    assert unsettled(values, "Wages were M = 7.9193 (SD = 0.5501).") == {}


@pytest.mark.parametrize(
    ("printed", "expected"),
    [
        ("0.431 1.287 -0.751 0.962", {"0.962": 0.8624}),
        # Chance has moved the others too.
        ("0.435 1.282 -0.751 0.962", {"0.435": None, "1.282": None, "0.962": None}),
        ("0.431 1.287 -0.751 0.861", {"0.861": None}),
    ],
)
def test_draws_excuse_no_slip_in_a_column_that_they_have_not_moved(printed, expected):
    terms = {"age": [0.4312, 0.1413, 3.0517], "dose": [1.2871, 0.2324, 5.5383]}
    terms |= {"sex": [-0.7514, 0.3531, -2.128], "smoker": [0.8624, 0.1877, 4.5946]}
    values = computed([(["estimate", "se", "t value"], terms)], doubt="draws without a seed")
    rows = [
        f"{name}|{estimate}|{row[1]:.3f}|{row[2]:.3f}"
        for (name, row), estimate in zip(terms.items(), printed.split(), strict=True)
    ]
    assert unsettled(values, "Term|B|SE|t", *rows) == expected


def test_a_bound_that_r_printed_is_never_given_as_our_value():
    printed = (["t", "df", "p"], {"dose": [6.4713, 157, 0.0005]})
    text = "Dose mattered, t(157) = 6.471, p < .001."
    for own, expected in (([], np.nan), ([(printed[0], {"dose": [6.4713, 157, 1.2e-9]})], 1.2e-9)):
        values = computed([printed], own)
        values.loc[values["value"] == 0.0005, "unit"] = 0.001
        claim = claims_of(values, text).iloc[-1]
        assert claim["status"] == "traced"
        assert claim["ours"] == pytest.approx(expected, nan_ok=True)
        assert values_printing("0.0005", values).empty


def test_of_equal_values_the_one_beside_the_rest_of_its_column_is_taken():
    first = model(713, age=[0.4312, 0.041], dose=[1.2871, 0.032], sex=[-0.7514, 0.053])
    second = model(713, age=[0.5127, 0.062], dose=[1.3652, 0.044], sex=[-0.6233, 0.071])
    rows = [row.rpartition("|")[0] for row in TABLE.splitlines()[:-1]]
    claims = claims_of(computed(first, second), *rows, "Cases|713|713", "AIC|1024.2|1024.2")
    assert claims["status"].eq("traced").all() and claims["line"].tolist() == [0, 10] * 8


def test_a_groups_minimum_is_not_put_down_to_the_wholes():
    headings = ["Min.", "Mean", "Max."]
    whole = (headings, {"": [245.21734, 711.43918, 1109.52261]})
    part = (headings, {"": [245.21734, 402.88173, 688.10945]})
    claims = claims_of(computed([whole], [part]), "Group|Min|Mean|Max", "Off|245.2|402.9|688.1")
    assert claims["line"].tolist() == [10, 10, 10]


def test_a_share_is_not_set_against_the_next_value_of_a_summary():
    values = computed([(["mean", "sd", "3rd Qu."], {"age": [34.4123, 11.2134, 41.5]})])
    text = "Ages varied (M = 34.41, SD = 11.21), 38% identified as male."
    assert unsettled(values, text) == {"38%": None}


def test_a_value_that_the_code_has_rounded_accuses_no_finer_number():
    values = computed([(["n", "mean", "share"], {"deaf": [2031, 44.2718, 5.7]})])
    assert unsettled(values, "Reason|N|Mean|Share", "Deaf|2031|44.272|5.69") == {"5.69": None}
