"""An edit of the config is a revision of its own."""

import pytest

from support.project import items


@pytest.fixture
def two_tags(project, repo):
    repo.commit({"a.json": items("a", "b", n=1, x=1)}, "v1").commit({"b.json": items("c", n=1, x=1)}, "v2")
    project.configure().extract()
    return project


def changed(project, *arguments):
    return sorted(
        (change["op"], change["id"]) for change in project.run(*arguments, "--json").json["changes"]
    )


@pytest.mark.parametrize("with_a_new_tag", [False, True])
def test_each_tag_keeps_its_own_changes(two_tags, repo, with_a_new_tag):
    if with_a_new_tag:
        repo.commit({"c.json": items("d", n=1, x=1)}, "v3")
    two_tags.configure(ignore="x", set={"kind": "'tea'"}).extract()
    commit = repo.git("rev-parse", "v2")
    assert changed(two_tags, "diff", "v1", "v2") == changed(two_tags, "show", commit) == [("insert", "c")]
    assert changed(two_tags, "show", "edit-2") == [("update", name) for name in "abc"]
    blamed = two_tags.run("blame", "items", "a", "--json").json["fields"]
    assert {field["field"]: field["revision"] for field in blamed} == {
        "id": "v1",
        "kind": "edit-2",
        "n": "v1",
    }
    assert "edited; v2 read again" in two_tags.run("log").out
    if with_a_new_tag:
        assert changed(two_tags, "show", "v3") == [("insert", "d")]
    assert two_tags.run("status", "--json").json["sources"]["data"]["revision"] == (
        "v3" if with_a_new_tag else "v2"
    )


def test_entities_per_tag_are_read_again_in_one_revision(project, repo):
    repo.commit({"a.json": items("a", x=1)}, "v1").commit({"a.json": items("a", x=2)}, "v2")
    project.configure(id=["$tag", "id"]).extract()
    project.configure(id=["$tag", "id"], ignore="x").extract()
    assert project.ops()[2:] == [("edit-2", "update", "v1|a"), ("edit-2", "update", "v2|a")]


def test_an_edit_that_changes_nothing_is_read_once_even_without_a_cache(two_tags):
    assert two_tags.configure(types={"n": "int"}, max_file_mb=1).extract().revisions == 1
    two_tags.configure(types={"n": "int"}, max_file_mb=2).extract()
    two_tags.cache = two_tags.path / "another"
    assert (two_tags.extract().revisions, two_tags.revisions()) == (0, ["v1", "v2"])


def test_an_index_that_respells_a_column_does_so_in_every_file(project, repo):
    repo.commit({"a.csv": "id,Country\na,NO\n", "b.csv": "id,Country\nb,SE\n"}, "v1")
    project.configure(files="*.csv").extract()
    repo.commit({"b.csv": "id,Country\nb,DK\n"}, "v2")
    project.configure(files="*.csv", indexes=["country"]).extract()
    assert project.entities() == {"a": {"id": "a", "country": "NO"}, "b": {"id": "b", "country": "DK"}}


@pytest.mark.parametrize("url", ["s3://user:hunter2@b/p", "https://host/p"])
def test_a_url_that_names_no_bucket_is_not_taken_for_a_folder(two_tags, url):
    before = set(two_tags.path.iterdir())
    for command in ("extract", "log", "import"):
        outcome = two_tags.run(command, "--changelogs", url, expect=2)
        assert ("URL" in outcome.err, "hunter2" in outcome.err) == (True, False)
    two_tags.write_config(
        changelogs=url, sources={"data": two_tags.repo}, collections={"items": {"files": "*"}}
    )
    assert "URL" in two_tags.run("extract", expect=2).err
    assert set(two_tags.path.iterdir()) == before
