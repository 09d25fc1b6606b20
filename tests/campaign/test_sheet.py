"""A campaign's file and its sheet."""

import csv
import json
import re
import urllib.request

import numpy as np
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution

from optuna_statfilter.campaign import sheet as sheets
from optuna_statfilter.campaign.cells import Notation
from optuna_statfilter.campaign.description import CampaignError, load
from optuna_statfilter.campaign.sheet import Sheet
from optuna_statfilter.campaign.studies import replay
from optuna_statfilter.cli import main
from tests.support.real_parts import COMMAND, serving

TOML = """sheet = "runs.csv"
[parameters]
"flow rate" = { low = 0.1, high = 10, log = true }
heat = { low = 20, high = 120, step = 5 }
solvent = { choices = ["water", "=ethanol"] }
[objectives]
yield = { direction = "maximize" }
[limits]
impurity = { at_most = 2, sd = 0 }
"""
CLEAN = """flow rate,heat,solvent,yield,impurity
1.125,60,water,40.5,1.2
0.5,80,'=ethanol,61,1.9
4,100,water,70.25,3.5
2,40,water,,
"""
NEW = {"flow rate": 2.5, "heat": 25.0, "solvent": "=ethanol"}


@pytest.fixture
def campaign(tmp_path):
    (tmp_path / "c.toml").write_text(TOML)
    (tmp_path / "runs.csv").write_text(CLEAN)
    return load(tmp_path / "c.toml")


def rows_of(campaign, text, encoding="utf-8"):
    campaign.sheet.write_bytes(text.encode(encoding))
    return [row[1:] for row in Sheet(campaign).rows]


@pytest.mark.parametrize(
    "old, new, named",
    [
        ("sheet", "shet", "shet .* Did you mean sheet"),
        ("low = 0.1", "low = 0", "flow rate.low must be above 0"),
        ("low = 20", 'low = "20"', "heat.low must be a finite number"),
        ("low = 20", "low = 200", "heat.low is above high"),
        ("step = 5", "step = 7", "heat.step .* high = 118"),
        ("high = 120, ", "", "heat needs both"),
        ('"maximize"', '"max"', "yield.direction must be"),
        ("at_most", "atmost", "impurity.atmost .* at_most"),
        ("at_most = 2, ", "", "impurity needs at_most"),
        ("sd = 0 }", "sd = 0 }\nrisk = 0.05", "Move risk to the top"),
        ("sd = 0 }", "sd = 0 }\n[prior]\nhaet = 50", "prior.haet .* heat"),
        ("sd = 0 }", "sd = 0 }\n[slack]\nimpurity = -1", "slack.impurity must be"),
        ("impurity", "heat", "both a parameter and a result"),
        ('sheet = "runs.csv"', 'command = "./a {heat}"', "command must be a list"),
        ('sheet = "runs.csv"', 'command = ["./a", "{haet}"]', "Did you mean {heat}"),
        ("[objectives]", "[objectives", "not TOML.* line 6"),
    ],
)
def test_a_mistake_in_the_file_names_its_key(campaign, old, new, named):
    campaign.path.write_text(TOML.replace(old, new))
    with pytest.raises(SystemExit, match=named):
        main(["suggest", str(campaign.path)])
    assert campaign.sheet.read_text() == CLEAN


SAVED = {
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "tabs and CRLF": CLEAN.replace(",", "\t").replace("\n", "\r\n"),
    "mark": "\ufeff" + CLEAN,
    "header": CLEAN.replace("flow rate,heat", " Flow_Rate , HEAT").replace("water", " Water"),
    "empty rows": CLEAN.replace("\n", "\n,,,,\n\n"),
    "title": "Heat, and more; March\n\n" + CLEAN,
    "no last break": CLEAN.rstrip(",\n"),
    "own columns": "".join(f'"a,\n""b""",{line},x\n' for line in CLEAN.splitlines()),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_sheet_as_people_save_it_reads_the_same_and_survives(campaign, text):
    clean = rows_of(campaign, CLEAN)
    assert clean[0] == (
        {"flow rate": 1.125, "heat": 60, "solvent": "water"},
        {"yield": 40.5, "impurity": 1.2},
        False,
    )
    assert rows_of(campaign, text) == clean
    Sheet(campaign).append([NEW])
    assert [row[1:] for row in Sheet(campaign).rows] == [*clean, (NEW, {}, False)]
    assert campaign.sheet.read_bytes().startswith(text.rstrip(",\r\n").encode())


def test_notes_in_an_older_encoding_survive(campaign):
    rows_of(campaign, "Essai à 20 °C\n" + CLEAN, "cp1252")
    Sheet(campaign).append([NEW])
    assert campaign.sheet.read_text("cp1252") == f"Essai à 20 °C\n{CLEAN}2.5,25,'=ethanol,,\n"


@pytest.mark.parametrize("cell", ['"1,234"', "<0.1", "3 mg", "5%", "n/a", "nan", "1e999", "1_0"])
def test_an_ambiguous_cell_is_named(campaign, cell):
    with pytest.raises(CampaignError, match="row 3, column 'impurity'"):
        rows_of(campaign, CLEAN.replace("1.9", cell))


@pytest.mark.parametrize(
    "text, named",
    [
        (SAVED["semicolons"].replace("1,9", "1.234"), "row 3, column 'impurity'.* 1.2340 or 1234"),
        (CLEAN.replace("1.9", "1,9"), "row 3 has more cells"),
        (CLEAN.replace("water,,", "water,12,5,"), "row 5 has more cells"),
        (CLEAN.replace("4,100", ",100"), "row 4, column 'flow rate'"),
        (CLEAN.replace("40,water", "40,oil"), "row 5, column 'solvent'.* add it to choices"),
        (CLEAN.replace("impurity", "purity"), "no column 'impurity'"),
        (CLEAN.replace("impurity", "impurity,Heat"), "2 columns 'heat'"),
        (CLEAN.replace("1.9", '"1.9'), "not CSV"),
        ("a,b\n1,2\n", "no row names the columns"),
        (CLEAN + "1,60,water,,\n" * sheets.MOST_ROWS, "at most 5,000 rows"),
    ],
    ids=range(10),
)
def test_a_wrong_sheet_is_named(campaign, text, named):
    with pytest.raises(CampaignError, match=named):
        rows_of(campaign, text)


@pytest.mark.parametrize("marks, mark", [("", "."), ("", ","), (".", "."), (",", ","), (".,", ".")])
def test_what_we_write_reads_back(marks, mark):
    rng, notation = np.random.default_rng(0), Notation(frozenset(marks), mark)
    for low, width in 10 ** rng.uniform(-6, 6, (200, 2)) * [[rng.choice([-1, 1]), 1]]:
        space = FloatDistribution(low, low + max(width, 1e-5 * abs(low)))
        for value in (space.low, rng.uniform(space.low, space.high), space.high):
            found = notation.setting(notation.cell(value, space), space)
            assert abs(found - value) <= 1e-4 * (space.high - space.low)
    choices = CategoricalDistribution(["+a", "-b", "@c", " =d", "A", "a", 1.125, -2, True])
    cells = [notation.cell(choice, choices) for choice in choices.choices]
    assert tuple(notation.setting(cell, choices) for cell in cells) == choices.choices
    assert all(cell.startswith("'") for cell in cells[:4])


def test_a_column_of_statuses_marks_failures(campaign):
    text = CLEAN.replace("impurity", "impurity,Status").replace("1.9", "1.9,FAILED")
    assert [row[2] for row in rows_of(campaign, text)] == [False, True, False, False]


def test_rows_count_as_they_stand(campaign):
    more = "20,63,water,80,1\n20,63,water,79,\n1,50,water,Failed,\n1,55,water,,0.5\n"
    rows_of(campaign, CLEAN + more)
    trials = replay(campaign, Sheet(campaign).rows).trials
    states = "COMPLETE COMPLETE COMPLETE RUNNING COMPLETE COMPLETE FAIL RUNNING"
    assert [trial.state.name for trial in trials] == states.split()
    assert trials[4].params == {"flow rate": 20, "heat": 63, "solvent": "water"}
    assert [t.constraints.get("impurity") for t in trials[3:]] == [None, -1, np.inf, None, -1.5]


@pytest.mark.parametrize("trouble", ["changed", "open", "read-only", "another command"])
def test_a_sheet_in_use_loses_nothing(campaign, trouble):
    sheet, path = Sheet(campaign), campaign.sheet
    {
        "changed": lambda: path.write_text(CLEAN.replace("water,,", "water,5,1")),
        "open": path.with_name(".~lock.runs.csv#").touch,
        "read-only": lambda: path.chmod(0o444),
        "another command": path.with_name("runs.csv.new").touch,
    }[trouble]()
    before = {file: file.read_bytes() for file in path.parent.iterdir()}
    with pytest.raises(CampaignError, match=trouble.replace("another", "other")):
        sheet.append([NEW])
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == before


def test_suggestions_do_not_depend_on_how_the_sheet_was_saved(campaign):
    found = []
    for text in CLEAN, "\ufeffTitle\n" + SAVED["semicolons"]:
        rows_of(campaign, text)
        main(["suggest", str(campaign.path), "--count", "3"])
        found.append([row[1:] for row in Sheet(campaign).rows])
    assert found[0] == found[1] and len({str(row) for row in found[0]}) == 7


def test_a_new_sheet_starts_with_the_prior_once(campaign, capsys):
    campaign.sheet.unlink()
    campaign.path.write_text(TOML + '[prior]\n"flow rate" = 1.23456789\nheat = 60\n')
    for _ in range(2):
        main(["suggest", str(campaign.path), "--count", "2"])
    assert "Added rows 4 to 5" in capsys.readouterr().out
    rows = list(csv.DictReader(campaign.sheet.open()))
    assert [row["flow rate"] == "1.2346" for row in rows] == [True, False, False, False]
    rows_of(campaign, CLEAN + "1.23,60,water,20,1\n")
    main(["report", str(campaign.path), "--json"])
    assert json.loads(capsys.readouterr().out)[0]["gain"]["baseline"] == 4


def test_the_report_and_the_dashboard_follow_the_sheet(campaign, capsys):
    main(["report", str(campaign.path)])
    assert re.search("trial 1: 61 .*Trial 1 is row 3", capsys.readouterr().out, re.DOTALL)
    with serving(COMMAND, "dashboard", campaign.path) as url:
        for text, best in (CLEAN, 1), (CLEAN.replace("3.5", "0.35"), 2):
            campaign.sheet.write_text(text)
            found = json.load(urllib.request.urlopen(f"{url}/api/studies/0"))
            assert [trial["number"] for trial in found["best_trials"]] == [best]
