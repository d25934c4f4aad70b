"""Small files that would take gigabytes are refused, by a process that may have far less."""

import resource
import subprocess
import sys

import pytest

from support.files import refusal
from support.project import ROOT
from support.workbooks import ods, xlsx

MEMORY_BYTES = 300_000_000
PROGRAM = """
import sys
from support.files import refusal
print(refusal(sys.argv[1], sys.stdin.buffer.read()).code)
"""
ONE_CELL = {"a": [["id"]]}


def far_cell(place):
    return xlsx({"a": [["id"], [1]]}, edit=lambda text: text.replace("<c>", f'<c r="{place}">'))


def repeated_cell(text):
    text = text.replace("<table:table-row", '<table:table-row table:number-rows-repeated="1000000"')
    return text.replace(">id<", f">{'x' * 30_000}<")


def entities():
    levels = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    return f'<!DOCTYPE a [<!ENTITY e0 "ha">{levels}]><a>&e9;</a>'


BOMBS = {
    "key.toml": (lambda: '"\\"".' * 20_000 + "a = 1", "too-large"),
    "inline key.toml": (lambda: "a = {" + "a." * 20_000 + "a = 1}", "too-large"),
    "record.json": (lambda: '{"id": "a", "v": [' + "[]," * 7_000_000 + "1]}", "too-large"),
    "memory.json5": (lambda: '{"id": "a", "v": [' + "[]," * 7_000_000 + "1]}", "too-large"),
    "quote.csv": (lambda: 'id,n\na,"\n' + "b,0123456789\n" * 3_000_000, "syntax"),
    "deep.json5": (lambda: "[" * 100_000, "too-large"),
    "deep.xml": (lambda: "<a>" * 100_000, "too-large"),
    "entities.xml": (entities, "syntax"),
    "nested text.xml": (lambda: "<a>x" * 190 + "y" * 2_000_000 + "</a>" * 190, "too-large"),
    "bad lines.ini": (lambda: f"x{' ' * 500_000}y\n" + "z\n" * 500_000, "syntax"),
    "continued.properties": (lambda: "a=" + "x\\\n" * 300_000 + "\\u", "syntax"),
    "far cell.xlsx": (lambda: far_cell("CA1000000"), "too-large"),
    "last cell.xlsx": (lambda: far_cell("XFD1048576"), "too-large"),
    "repeats.ods": (lambda: ods(ONE_CELL, edit=repeated_cell), "too-large"),
}


@pytest.mark.parametrize("path", BOMBS)
def test_a_bomb_is_a_problem(path):
    make, code = BOMBS[path]
    content = make()
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM, path],
        input=content if isinstance(content, bytes) else content.encode(),
        capture_output=True,
        cwd=ROOT / "tests",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES)),
    )
    assert (done.stdout.decode().strip(), done.stderr) == (code, b"")


@pytest.mark.parametrize(
    ("path", "layout"), [("a.json", '[{"id": "a"}, %s]'), ("a.jsonl", '{"id": "a"}\n%s')]
)
def test_a_json_record_that_cannot_be_stored_is_refused_unbuilt(path, layout):
    record = '{"id": "b", "v": [' + "{}," * 5_400_000 + "1]}"
    assert "a record of over 16,000,000 bytes" in refusal(path, layout % record).cause
