import sys

from support.examples import lay_out
from support.project import ROOT


def python(project, script, *arguments):
    return project.run(ROOT / "examples" / script, *arguments, program=[sys.executable]).out


def test_the_demo(project):
    output = python(project, "demo.py", "demo")
    assert all(
        part in output
        for part in ("Wrote changelogs/00000002.yaml from 1 revision", "+ teas kandy", "assam|6.90")
    )


def test_the_catalogue(project, mongo):
    lay_out(project, "catalogue").run("sync", "--db", mongo.url)
    project.run("verify", "--db", mongo.url)
    assert str(mongo.db.teas.find_one({"_id": "kandy", "kind": "black"})["price"]) == "14.50"


def test_the_parse_hook(project):
    lay_out(project, "nested").run("extract")
    assert project.ops()[5:] == [
        ("v2", "update", "drinks/tea/green"),
        ("v2", "insert", "drinks/tea/green/matcha"),
        ("v2", "remove", "drinks/tea/herbal"),
    ]
    project.run("verify")


def test_the_handler_and_its_graph_query(project, mongo):
    for releases, needs in ((1, "http legacy sockets\n"), (2, "http sockets tls\n")):
        lay_out(project, "packages", releases).run("sync", "--db", mongo.url)
        assert python(project, "packages/query.py", mongo.url, "web") == needs
    assert sorted(mongo.documents("versions")) == [
        "http|1.0",
        "http|1.1",
        "sockets|1.0",
        "tls|1.0",
        "web|1.0",
        "web|2.0",
    ]


def test_the_program(project):
    assert "00000001.yaml" in python(project, "program/pricing.py", "changelogs")
    assert python(project, "program/pricing.py", "changelogs") == "Nothing changed.\n"
    assert {isbn: book["price"] for isbn, book in project.entities("books").items()} == {
        "1": "9.90",
        "3": "10.00",
    }
