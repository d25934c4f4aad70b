import subprocess
import sys

import pytest

from support.files import document, parse, read, refusal

SAMPLES = {
    "a.json": '{\n"id": "a",\n"n": "1"\n}\n',
    "a.jsonl": '\n{"id": "a", "n": "1"}\n{"id": "a", "n": "1"}\n',
    "a.jsonc": "// note\n{id: 'a',\nn: '1',}\n",
    "a.yaml": "id: a\nn: '1'\n",
    "a.toml": "id = 'a'\nn = '1'\n",
    "a.csv": "id,n\na,1\n",
    "a.tsv": "id\tn\na\t1\n",
    "a.ini": "id = a\nn = 1\n",
    "a.properties": "id = a\nn = 1\n",
    "a.md": "---\nid: a\nn: '1'\n---\nText\n",
}


@pytest.mark.parametrize("path", SAMPLES)
def test_line_ends_and_boms_make_no_difference(path):
    for end, encoding in (("\r", "utf-8"), ("\r\n", "utf-8-sig"), ("\n", "utf-16")):
        content = SAMPLES[path].replace("\n", end).encode(encoding)
        assert read(path, content, ignore="body") == {"a": {"id": "a", "n": "1"}}


@pytest.mark.parametrize(
    ("path", "text"), [("a.json", b"[\r1,\rx]"), ("a.csv", b"id\ra\r\xff"), ("a.xml", b"<a>\r\r</b>")]
)
def test_lines_are_counted_at_cr_too(path, text):
    assert refusal(path, text).line == 3


@pytest.mark.parametrize(
    ("keys", "values"),
    [
        ({}, ["a b", "// c", "d#e"]),
        ({"comment": "//"}, ["# x", "a b", "d#e"]),
        ({"comment": ""}, ["# x", "a b", "// c", "d#e"]),
    ],
)
def test_lines(keys, values):
    found = read("list.dat", "# x\r a b \r\r// c\r\ufeffd#e", format="lines", id="value", **keys)
    assert found == {value: {"value": value} for value in values}


@pytest.mark.parametrize("path", ["a.txt", "a.properties", "a.ini"])
def test_formats_with_little_syntax_notice_damage(path):
    assert refusal(path, "a=1\n<<<<<<< HEAD\nb=1\n=======\n>>>>>>> x\n").line == 2
    assert refusal(path, "a=1\n".encode("utf-16le")).code == "encoding"


def test_json5_keeps_spellings_for_ids_and_text_fields():
    text = "[{id: 1.10, v: +2.50, h: 0x1F, x1e5: [.5, 3, '1.0'], /* 4.0 ' */}, {id: 'b', n: NaN}]"
    parsed = parse("a.json5", text, types={"v": "string"})
    assert parsed.records == {"1.10": b'{"h":31,"id":1.1,"v":"+2.50","x1e5":[0.5,3,"1.0"]}'}
    assert [problem.record for problem in parsed.problems] == ["b"]
    assert list(read("a.json5", "{id: 1.10}")) == ["1.10"]
    assert refusal("a.json5", "{\na: 1\nb: 2}").line == 3


def test_a_json_file_can_have_a_record_per_line_and_other_mistakes_name_their_format():
    assert list(read("a.json", '{"id": "a"}\n{"id": "b"}\n')) == ["a", "b"]
    assert refusal("a.json", '{"id": "a"}\nrubbish\n').line == 2
    assert "`format: json5`" in refusal("a.json", '{"id": "a",}').cause


def test_toml_1_1():
    assert document("a.toml", 'a = {\n  b = "\\x41",\n}\nat = 10:30') == {"a": {"b": "A"}, "at": "10:30:00"}


def test_ini():
    text = """top = 1
[DEFAULT]
Key: 100%
[tea] ; see [DEFAULT]
  color = #fff  ; note
    name = "a ; b" # note
  list =
    x = 1
    y
  long = one
    two
"""
    assert document("a.ini", text) == {
        "top": "1",
        "DEFAULT": {"Key": "100%"},
        "tea": {"color": "#fff", "name": "a ; b", "list": "x = 1\ny", "long": "one\ntwo"},
    }
    assert refusal("a.ini", "[a]\nb = 1\n[c\nd = 2").line == 3


def test_properties():
    text = "! note \\\na.b : x\\\n   y\nc\\ d=\\ud83d\\ude00 é\\\\\nflag\n"
    assert document("a.properties", text) == {"a.b": "xy", "c d": "😀 é\\", "flag": ""}
    assert refusal("a.properties", "a=1\\\n2\npath=C:\\users").line == 3


@pytest.mark.parametrize("path", ["a.ini", "a.properties"])
def test_of_a_repeated_key_the_last_wins_with_a_warning(path):
    parsed = parse(path, "id = a\nid = b\n")
    assert (list(parsed.records), [(p.severity, p.line) for p in parsed.problems]) == (
        ["b"],
        [("warning", 2)],
    )


@pytest.mark.parametrize(
    "matter",
    [
        '{\n  "id": 1.10,\n  "t": "}"\n}',
        '---json\n{"id": 1.10, "t": "}"}\n---',
        "---yaml\nid: 1.10\nt: '}'\n---",
        "--- toml\nid = 1.10\nt = '}'\n---",
        "```toml\nid = 1.10\nt = '}'\n```",
    ],
)
def test_kinds_of_front_matter(matter):
    body = "# Title\n```\ncode\n```"
    assert read("a.md", f"{matter}\n \n{body}\n \n") == {"1.10": {"id": 1.1, "t": "}", "body": body}}


@pytest.mark.parametrize("text", ["{{< note >}}", "{/* mdx */}", "```python\nx = 1\n```", "----\nText"])
def test_what_is_no_front_matter_is_body(text):
    assert document("a.md", text) == {"body": text}


@pytest.mark.parametrize("text", ["---js\n{id: 1}\n---", '{"id": 1\nText', "```toml\nid = 1\n"])
def test_front_matter_that_cannot_be_read_is_not_body(text):
    assert refusal("a.md", text, id="$path").code == "syntax"


def test_a_library_is_imported_only_when_its_format_is_read():
    code = """
import sys
from tagledger.extractor.formats import FORMATS, ReadHints
for name, content in (("json", b"1"), ("ini", b"a=1"), ("csv", b"a"), ("json5", b"1")):
    FORMATS[name].read(content, ReadHints())
    print(*{"pyjson5", "javaproperties", "python_calamine", "tomli"} & sys.modules.keys(), end=";")
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == ";;;pyjson5;"


@pytest.mark.parametrize(("path", "good"), [("a.csv", "id,n\na,1\n"), ("a.jsonl", '{"id": "a"}\n')])
def test_a_bad_row_is_known_by_its_text_and_not_its_place(path, good):
    first, moved, edited = (parse(path, good + bad).problems[0].row_digests for bad in ("x", "\n\nx", "y"))
    assert first == moved != edited
