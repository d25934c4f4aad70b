from datetime import date

import pytest

from support.files import parse, read, refusal
from support.workbooks import ods, xlsx

TABLE = [["id", "n"], ["a", 1]]


@pytest.mark.parametrize(("path", "write"), [("a.xlsx", xlsx), ("a.ods", ods)])
def test_a_sheet_reads_as_its_csv_does(path, write):
    rows = [
        ["Prices"],
        [],
        ["ID", "n", "day", "ok"],
        [7, 0.1 + 0.2, date(2024, 1, 13), True],
        ["008", 2.0, "NA"],
    ]
    text = "id,n,day,ok\n7,0.3,2024-01-13,true\n008,2,NA,\n"
    for keys in ({}, {"types": {"n": "decimal", "day": "date", "ok": "bool"}}):
        assert read(path, write({"a": rows}), **keys) == read("a.csv", text, **keys)


def test_decimal_mark_applies_to_text_and_not_to_numbers():
    book = xlsx({"a": [["id", "n"], ["number", 1.234], ["text", "1.234"]]})
    found = read("a.xlsx", book, types={"n": "float"}, decimal_mark=",")
    assert (found["number"]["n"], found["text"]["n"]) == (1.234, 1234)


def test_the_sheet_is_the_named_one_or_the_first_visible_with_the_table():
    sheets = {
        "Old": [["id"], ["old"]],
        "Empty": [],
        "Cover": [["Notes"]],
        "Now": TABLE,
        "Next": [["id"], ["b"]],
    }
    book = xlsx(sheets, hidden=["Old"])
    assert [list(read("a.xlsx", book, **keys)) for keys in ({}, {"sheet": "next"})] == [["a"], ["b"]]
    assert "Did you mean `Next`" in refusal("a.xlsx", book, sheet="Nxet").cause


def test_the_keys_of_tables_apply_and_a_problem_gives_the_row():
    book = xlsx({"a": [["# note"], ["a", "-"], ["b", 1, "extra"]]})
    parsed = parse("a.xlsx", book, columns=["id", "n"], comment="#", nulls="-")
    assert (parsed.records, [p.line for p in parsed.problems]) == ({"a": b'{"id":"a","n":null}'}, [3])


@pytest.mark.parametrize("content", [b"id,n\na,1\n", xlsx({"a": TABLE})[:-40]], ids=["text", "cut"])
def test_what_is_no_workbook_is_called_that(content):
    assert "no workbook" in refusal("a.xlsx", content).cause


def test_a_workbook_reaches_the_log(project, repo):
    repo.commit({"a.xlsx": xlsx({"a": [["id", "n"], [1.5, 2.5]]})}, "v1")
    project.configure(files="*.xlsx").run("extract")
    assert project.entities() == {"1.5": {"id": "1.5", "n": "2.5"}}
