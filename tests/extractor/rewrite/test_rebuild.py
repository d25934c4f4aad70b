import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.databases import Sqlite, compared_drift, contents, records
from support.logs import publish
from support.project import Project, items
from support.repos import Repo
from tagledger.extractor import rebuild
from tagledger.importer import import_changelogs
from tagledger.shared import UsageError


def rebuilt(project, **options):
    return rebuild(project.config, cache=project.cache, **options)


def test_an_edited_mapping_a_new_collection_and_a_late_backport_get_their_past(project, repo, database):
    repo.commit({"a.json": items("a", "b", n=1, typo=1), "x.csv": "id\nx\n"}, "v1.0.0")
    repo.commit({"a.json": items("a", "c", n=2, typo=1), "x.csv": "id\ny\n"}, "v2.0.0")
    project.configure(history=True).extract()
    repo.commit({"a.json": items("a", "b", n=1.5, typo=1)}, "v1.0.1", branch="old", parent="refs/tags/v1.0.0")
    collections = {
        "items": {"files": "a.json", "id": "id", "ignore": "typo", "history": True},
        "more": {"files": "x.csv", "id": "id"},
    }
    project.write_config(sources={"data": repo}, collections=collections).extract()
    import_changelogs(project.changelogs, database.url)
    with pytest.raises(UsageError, match="Run `tagledger rebuild`"):
        project.entities(at="v1.0.1")
    assert "The entities at the head stay the same" in project.run("rebuild", "--yes").out
    fresh = Project(project.path / "fresh").write_config(sources={"data": repo}, collections=collections)
    fresh.extract()
    for tag in ("v1.0.0", "v1.0.1", "v2.0.0"):
        for name in collections:
            assert (
                project.run("export", name, "--at", tag).out
                == fresh.run("export", name, "--at", tag).out
                != ""
            )
    assert project.changes_in_any_run() == fresh.changes_in_any_run()
    assert import_changelogs(project.changelogs, database.url).removed == 0
    assert compared_drift(project.changelogs, database.url) == {}
    assert (len(database.documents("items_history")), project.extract().changelog) == (7, None)


def test_what_git_cannot_give_again_is_carried_over(project):
    repos = {name: Repo(project.path / name) for name in ("tags", "head", "down", "left")}
    sources = dict(repos) | {"head": {"url": repos["head"], "follow": "head"}}
    collections = {name: {"from": name, "files": "a.json", "id": "id", "history": True} for name in repos}
    project.write_config(sources=sources, collections=collections | {"dropped": collections["tags"]})
    for number in (1, 2):
        for repo in repos.values():
            repo.commit({"a.json": items("a", n=number)}, f"v{number}")
        project.extract()
        publish(project.changelogs, {"p": {"n": number}}, collection="own", history=True)
    import_changelogs(project.changelogs, (database := Sqlite(project.path)).url)
    before = contents(database)
    repos["down"].path.rename(project.path / "away")
    del sources["left"], collections["left"]
    result = rebuilt(project.write_config(sources=sources, collections=collections))
    assert (result.collections, result.exit_code, len(result.notes)) == ({}, 5, 3)
    assert "Source down was not read again" in result.findings[0]
    assert import_changelogs(project.changelogs, database.url).written == 0
    after = contents(database)
    assert {name for name in before if before[name] != after[name]} == {
        "tags_history",
        "dropped_history",
        "_tagledger_revisions",
    }
    assert project.entities("tags", at="tags@v1") == {"a": {"id": "a", "n": 1}}

    (project.path / "away").rename(repos["down"].path)
    for repo in repos.values():
        repo.commit({"a.json": items("a", n=3)}, "v3")
    assert project.extract().total("update") == 3
    shutil.copytree(project.changelogs, project.path / "second")
    assert project.extract(prune=True).total("remove") == 2
    result = rebuilt(project, changelogs=project.path / "second", prune=True)
    assert {name: counts["remove"] for name, counts in result.collections.items()} == {
        "left": 1,
        "dropped": 1,
    }
    import_changelogs(project.path / "second", database.url)
    assert (records(database, "left"), records(database, "own")) == ({}, {"p": {"n": 2}})


def test_a_new_error_is_a_finding_and_an_old_one_is_not(project, repo):
    repo.commit({"a.json": items("a", n="x"), "b.json": "{"}, "v1")
    project.configure().extract()
    assert rebuilt(project).exit_code == 0
    assert "1 new error" in project.configure(types={"n": "int"}).run("rebuild", "--yes", expect=5).err


files = st.dictionaries(st.sampled_from("abc"), st.fixed_dictionaries({"n": st.integers(0, 2)}), max_size=2)
trees = st.dictionaries(st.sampled_from(["1.json", "2.json"]), files | st.none(), min_size=1)
steps = st.lists(st.tuples(st.sampled_from("st"), trees), min_size=1, max_size=5)


@settings(max_examples=12)
@given(steps, st.sampled_from("st"), st.booleans(), trees)
def test_a_carried_source_keeps_its_records_that_had_lost(tmp_path_factory, steps, down, merge, last):
    """Whatever the rebuilt source drops meanwhile, the result is that of a fresh log."""
    project = Project(tmp_path_factory.mktemp("project"))
    repos = {name: Repo(project.path / name).commit({"0.json": {name: {}}}, "v0") for name in "st"}
    keys = {
        "sources": repos,
        "collections": {"items": {"from": "*", "files": "*", "id": "$key", "merge": merge}},
    }
    project.write_config(**keys).extract()
    for number, (name, tree) in enumerate(steps, 1):
        repos[name].commit(tree, f"v{number}")
        project.extract()
    repos["t" if down == "s" else "s"].commit(last, "v9")
    fresh = Project(project.path / "fresh").write_config(**keys)
    fresh.extract()
    repos[down].path.rename(project.path / "away")
    rebuilt(project)
    assert project.entities() == fresh.entities()
    assert [problem.record for problem in project.problems()] == [
        problem.record for problem in fresh.problems()
    ]


@pytest.mark.parametrize("keys", [{"on_missing": "keep"}, {"merge": True}])
def test_a_held_or_kept_entity_keeps_its_value(project, keys):
    first, second = Repo(project.path / "a"), Repo(project.path / "b")
    mapping = {"from": "*", "files": "*", "id": "id"} | keys
    project.write_config(sources={"a": first, "b": second}, collections={"items": mapping})
    first.commit({"0.json": items("a")}, "v0")
    steps = [(second, items("k", n=5)), (second, []), (first, items("k", n=9)), (first, [])]
    if "merge" in keys:
        steps = [(second, items("k", n=5)), (first, items("k", n=100)), (first, "{")]
    for number, (repo, content) in enumerate(steps, 1):
        repo.commit({"0.json": items(repo.path.name), "x.json": content}, f"v{number}")
        project.extract()
    right = project.entities()
    for _ in range(2):
        assert (rebuilt(project).findings, project.entities()) == ([], right)
    edited = project.write_config(
        sources={"a": first, "b": second}, collections={"items": mapping | {"ignore": "n"}}
    )
    assert "items k" in rebuilt(edited).findings[0] and project.entities()["k"] == {"id": "k"}


def test_a_kept_entity_outlasts_the_tag_that_had_it(project, repo):
    repo.commit({"a.json": items("old")}, "v1").commit({"a.json": items("new")}, "v2")
    project.configure(on_missing="keep").extract()
    repo.untag("v1")
    assert (rebuilt(project).collections, list(project.entities())) == ({}, ["new", "old"])
