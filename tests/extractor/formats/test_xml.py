import pytest

from support.files import document, parse, read, refusal


def test_attributes_text_and_children():
    text = """
    <?xml version="1.0"?><!DOCTYPE a SYSTEM "a.dtd"><!-- &note; -->
    <a xmlns:x="u" n="1 &amp; 2"><b>one</b><b k="v"> two </b><x:c><![CDATA[<&raw;>]]></x:c><d/></a>"""
    assert document("a.xml", text) == {
        "a": {
            "@xmlns:x": "u",
            "@n": "1 & 2",
            "b": ["one", {"@k": "v", "#text": "two"}],
            "x:c": "<&raw;>",
            "d": None,
        }
    }


def test_mixed_content_keeps_all_its_text_in_order():
    assert document("a.xml", '<p>Use <a to="x">this <b>one</b></a> or <b>that</b>.</p>')["p"] == {
        "#text": "Use this one or that.",
        "a": {"@to": "x", "#text": "this one", "b": "one"},
        "b": "that",
    }


def test_children_that_alternate_keep_their_order_and_texts_reads_them_as_one():
    text = '<t k="v"><p>a</p> <list>b</list> <p>c</p></t>'
    assert document("a.xml", text)["t"] == {
        "@k": "v",
        "p": ["a", "c"],
        "list": "b",
        "#order": ["p", "list", "p"],
    }
    assert document("a.xml", text, texts="t")["t"] == {"@k": "v", "#text": "a b c"}
    assert document("a.xml", "<t><title>a</title><p>b</p></t>")["t"]["#order"] == ["title", "p"]
    assert document("a.xml", "<t><y/><x/><y/></t>")["t"]["#order"] == ["y", "x", "y"]


@pytest.mark.parametrize("count", [0, 1, 2])
@pytest.mark.parametrize(
    ("child", "keys"),
    [
        ('<i id="{}"/>', {"records": "a.i", "id": "@id"}),
        ("<i>{}</i>", {"records": "a.i", "id": "value"}),
        ("<i><i>{}</i></i>", {"records": "a.i", "id": "i"}),
        ("<i><id>{}</id></i>", {"records": "a.i[?id != 'x']"}),
        ("<s><i>{}</i></s>", {"records": ["a.s", "i"], "id": "value"}),
        ("<s><i>{}</i></s>", {"records": "a.s[].i[]", "id": "value"}),
    ],
)
def test_the_number_of_children_makes_no_difference_to_records(child, keys, count):
    ids = [str(number) for number in range(count)]
    assert list(read("a.xml", f"<a>{''.join(map(child.format, ids))}</a>", **keys)) == ids


def test_an_empty_element_is_a_record_and_a_renamed_one_removes_nothing():
    assert read("a.xml", "<a><i/></a>", records="a.i", id="$stem") == {"a": {"value": None}}
    assert parse("a.xml", "<a><j>1</j></a>", records="a.i").no_records_cause


def test_lists_are_lists_with_one_item_too():
    assert document("a.xml", "<a><t>1</t><b><t>2</t><t>3</t></b></a>", lists="t") == {
        "a": {"t": ["1"], "b": {"t": ["2", "3"]}}
    }


@pytest.mark.parametrize(
    ("declared", "saved", "keys"),
    [
        ("ISO-8859-1", "latin-1", {}),
        ("UTF-16", "utf-16", {}),
        ("UTF-8", "utf-8-sig", {}),
        ("UTF-16", "utf-8", {"encoding": "utf-8"}),
        ("Shift_JIS", "shift_jis", {"encoding": "shift_jis"}),
    ],
)
def test_the_declared_encoding_counts_unless_the_config_names_one(declared, saved, keys):
    content = f'<?xml version="1.0" encoding="{declared}"?><a>§1</a>'.encode(saved)
    assert document("a.xml", content, **keys) == {"a": "§1"}
    if keys:
        assert "`encoding`" in refusal("a.xml", content).cause


@pytest.mark.parametrize(
    "text",
    [
        '<!DOCTYPE a [<!ENTITY e "x">]><a>&e;</a>',
        '<!DOCTYPE a [<!ENTITY e SYSTEM "{}">]><a>&e;</a>',
        '<!DOCTYPE a SYSTEM "{}"><a>&e;</a>',
        '<!DOCTYPE a SYSTEM "{}"><a b="&e;"/>',
        "<a>&e;</a>",
    ],
)
def test_no_entity_is_expanded_fetched_or_dropped(text, tmp_path):
    (tmp_path / "own.dtd").write_text('<!ENTITY e "x">')
    assert "never expanded" in refusal("a.xml", text.format((tmp_path / "own.dtd").as_uri())).cause
