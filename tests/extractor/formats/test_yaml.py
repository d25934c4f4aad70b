import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.files import document, refusal
from support.strategies import exactly
from tagledger.extractor import load_config
from tagledger.shared import UsageError

# Past the size up to which the slow parser gets a try.
LARGE = "# filler\n" * 25_000


def test_a_whole_number_with_a_leading_zero_is_text():
    text = "zip: 02108\ncode: 00000429\nneg: -01\nzero: 0\nhalf: 0.5\ntagged: !!int 010\ntyped: 007"
    assert exactly(document("a.yaml", text, types={"typed": "int"})) == exactly(
        {"zip": "02108", "code": "00000429", "neg": "-01", "zero": 0, "half": 0.5, "tagged": 10, "typed": 7}
    )


@pytest.mark.parametrize("above", ["", LARGE], ids=["small", "large"])
@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a: 1\n\t\nb: 'x'\n \t \n\t# note\nc:\n\t\n  - 2", {"a": 1, "b": "x", "c": [2]}),
        ("a: |\n  x\n  \t\n\t\n  \t# y\n  z\n\t\nb: 1", {"a": "x\n\t\n\n\t# y\nz\n", "b": 1}),
        ('a: "\\ud83d\\ude00"\nb: \\ud83d\\ude00', {"a": "😀", "b": "\\ud83d\\ude00"}),
        ('a: "\\\\ud83d\\\\ude00 \\\\\\ud83d\\ude00"', {"a": "\\ud83d\\ude00 \\😀"}),
        ("a: &x:y 1\nb: &x 2\nc: [*x:y, *x]", {"a": 1, "b": 2, "c": [1, 2]}),
        ("a: &an:chor value", {"a": "value"}),
        ("a: &x.y {n: 1}\nb: {<<: *x.y}\nQ &A: 'R &D.'", {"a": {"n": 1}, "b": {"n": 1}, "Q &A": "R &D."}),
        ("{ ?foo: bar, b: [?x], ? c : d }", {"?foo": "bar", "b": ["?x"], "c": "d"}),
        ('a: [http://x?y, what?, :z, {"k":1}, !!str 1]', {"a": ["http://x?y", "what?", ":z", {"k": 1}, "1"]}),
        ("a: |+\n   ", {"a": "\n"}),
        ("a: |\n  x\n   ", {"a": "x\n \n"}),
        ("a: 'x\x85y\u2028 z'", {"a": "x\x85y\u2028 z"}),
    ],
)
def test_what_the_old_scanner_gets_wrong_is_read_right(above, text, value):
    assert document("a.yaml", above + text) == value


@given(st.lists(st.text("a:?&*!\\\"'[ \t\n#.😀\u2028", max_size=8), max_size=4), st.booleans())
def test_json_is_yaml(texts, escaped):
    value = {"a": texts, "b": dict.fromkeys(texts, 1)}
    assert document("a.yaml", json.dumps(value, ensure_ascii=escaped, separators=",:")) == value


@pytest.mark.parametrize(
    ("text", "cause", "line"),
    [
        ("a: [http://x]\nb:\n\tc: 1", "a tab", 3),
        ("a: 1\nb: [x,\n  y\nc: 1\n", "bracket", 2),
        ("a: 1\nb: \x01", "control characters", 2),
    ],
)
def test_a_refusal_gives_the_true_cause(text, cause, line):
    problem = refusal("a.yaml", text)
    assert (cause in problem.cause, problem.line) == (True, line)


def test_an_unclosed_bracket_is_not_given_to_the_slow_parser(monkeypatch):
    monkeypatch.delattr("ruamel.yaml.YAML.parse")
    assert refusal("a.yaml", "a: 1\nb: [x\nc: 1\n").code == "syntax"


@pytest.mark.parametrize(("text", "shown"), [("files: *json", r"`\*json`"), ("name: a\nname: b", "`name`")])
def test_an_error_in_the_config_shows_its_text(project, text, shown):
    project.config.write_text(text)
    with pytest.raises(UsageError, match=shown):
        load_config(project.config)
