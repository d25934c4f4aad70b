import pytest

from support.project import items
from tagledger.extractor.git.tags import select_tags, sort_tags
from tagledger.extractor.trees import Commit
from tagledger.shared import UsageError
from tagledger.shared.log.chain import Log


def test_versions_sort_numerically():
    names = [
        "v0.9",
        "1.1.1",
        "1.1.1w",
        "v1.9",
        "1.10",
        "2.0.0-0",
        "2.0.0-alpha",
        "2.0.0-rc2",
        "2.0.0rc10",
        "2.0.0",
        "2.0.0.post1",
        "v.5.6.0",
        "r2023-08-24",
        "2024a",
        "2024b",
    ]
    assert [tag.name for tag in sort_tags(Commit(name, "", "", "", "") for name in reversed(names))] == names


def test_ties_and_other_names_go_by_date():
    dated = {"v1.0": "1", "1.0.0": "2", "old": "3", "v2": "4"}
    assert [
        tag.name for tag in sort_tags(Commit(name, "", "", dated[name], "") for name in sorted(dated))
    ] == list(dated)


@pytest.mark.parametrize(
    ("names", "globs", "taken"),
    [
        ("v1 v2.0.0-rc1 next test/master 3.0+build7", [], "v1 3.0+build7"),
        ("release-1.2 release-v1.3 latest", [], "release-1.2 release-v1.3"),
        ("k8s-1.2 k8s-1.3", [], "k8s-1.2 k8s-1.3"),
        ("v1.0 v2 i18n x64 20240101 b123", [], "v1.0 v2"),
        ("2023 2023.1 2025", [], "2023 2023.1 2025"),
        ("v999 v1000", [], "v999 v1000"),
        ("r1 r2.1 r3", [], "r1 r2.1 r3"),
        ("r1 r2 2024a", [], "r1 r2 2024a"),
        ("v1 docs-1.2", [], "v1"),
        ("api@1.2 api@2.0-rc1 web@3.0", ["api@*"], "api@1.2"),
        ("v1 v2 v3", ["!v2"], "v1 v3"),
        ("v1 next v2.0-rc1", ["v1", "next", "v2.0-rc1"], "v1 next v2.0-rc1"),
        ("v1 v2.0-rc1", ["*-rc*"], "v2.0-rc1"),
    ],
)
def test_selection(names, globs, taken):
    assert select_tags(names.split(), globs, prereleases=False).names == taken.split()


def test_several_families_are_listed():
    with pytest.raises(UsageError, match=r"`api@\*`, `web@\*`"):
        select_tags(["api@1.2", "web@3.0"], [], prereleases=False)


def release(repo, *tags, **options):
    for tag in tags:
        repo.commit({"a.json": items("a", at=tag)}, tag, **options)


def test_the_run_says_what_it_left_out(project, repo):
    release(repo, "v1", "v2.0-rc1", "next")
    assert "left out 2 tags (next, v2.0-rc1)" in project.configure().run("extract").err
    project.configure({"prereleases": True}).extract()
    assert project.entities()["a"]["at"] == "v2.0-rc1"


@pytest.mark.parametrize("since", ["v2", "1.5", "2023-11-16"])
def test_since(project, repo, since):
    release(repo, "v1", "v2", "v3")
    project.configure({"since": since}).extract()
    assert project.revisions() == ["v2", "v3"]


def test_with_no_tag_left_nothing_is_removed(project, repo):
    release(repo, "v1")
    project.configure().extract()
    repo.untag("v1")
    assert "follow: commits" in project.run("extract", expect=2).err
    assert (project.files(), list(project.entities())) == (["00000001.yaml"], ["a"])


def test_a_late_backport_is_recorded_and_rolls_nothing_back(project, repo):
    release(repo, "v1.0", "v2.0")
    project.configure().extract()
    release(repo, "v1.1", branch="old", parent="v1.0")
    assert project.extract().total("update") == 0
    assert (project.revisions(), project.entities()["a"]["at"]) == (["v1.0", "v2.0", "v1.1"], "v2.0")
    assert project.extract().changelog is None


def test_tags_on_diverged_branches_and_the_branch_key(project, repo):
    release(repo, "v1.0", "v2.0")
    release(repo, "v1.1", branch="old", parent="v1.0")
    project.configure().extract()
    assert project.revisions() == ["v1.0", "v1.1", "v2.0"]
    project.configure({"branch": "old"}).extract()
    assert project.entities()["a"]["at"] == "v1.1"


def test_a_moved_and_then_deleted_newest_tag(project, repo):
    release(repo, "v1", "v2")
    project.configure().extract()
    repo.commit({"a.json": items("b")}, "v2")
    project.extract()
    assert list(project.entities()) == ["b"]
    repo.untag("v2")
    project.extract()
    assert project.entities() == {"a": {"id": "a", "at": "v1"}}


def test_a_moved_older_tag_is_refused_and_its_old_commit_stays_a_point(project, repo):
    release(repo, "v1", "v2")
    project.configure().extract()
    old = repo.git("rev-parse", "v1")
    repo.tag("v1", "v2")
    project.extract()
    assert "tagledger rebuild" in project.run("import", "--until", "v1", expect=2).err
    assert project.entities(at=old)["a"]["at"] == "v1"


def test_entities_per_tag_follow_late_moved_and_deleted_tags(project, repo):
    release(repo, "v1", "v3", "v4")
    project.configure(id="$tag").extract()
    release(repo, "v2", branch="old", parent="v1")
    repo.tag("v1", "v2")
    repo.untag("v3")
    project.extract()
    assert project.ops()[3:] == [("v3", "remove", "v3"), ("v1", "update", "v1"), ("v2", "insert", "v2")]
    project.configure().extract()
    assert project.entities() == {"a": {"id": "a", "at": "v4"}}
    project.configure(id="$tag").extract()
    assert list(project.entities()) == ["v1", "v2", "v4"]


def test_built_in_collections_with_annotated_nested_and_blob_tags(project, repo):
    release(repo, "v1")
    repo.commit({"b.txt": "x"}).tag("v2", message="Second")
    repo.tag("v3", "v2", message="Nested")
    repo.tag("v4", "main:b.txt", message="On a blob")
    repo.tag("v5", "main^{tree}")
    project.run("extract", repo)
    tags, head = project.entities("tags"), repo.git("rev-parse", "main")
    assert [(tag["name"], tag["message"]) for tag in tags.values()] == [
        ("v1", "edit"),
        ("v2", "Second"),
        ("v3", "Nested"),
    ]
    assert (tags["data|v3"]["commit"], tags["data|v1"]["date"]) == (head, "2023-11-15T22:13:20Z")
    assert (
        project.entities("repositories")["data"].items()
        >= {"revision": "v3", "commit": head, "url": str(repo)}.items()
    )
    assert Log(project.changelogs).collections()["tags"].types == {"date": "datetime"}


def test_one_stray_tag_does_not_take_a_source_from_its_family(project, repo):
    release(repo, "release-1.0", "release-2.0")
    project.configure().extract()
    repo.tag("v1.0.1", "release-1.0")
    assert "several families" in project.run("extract", expect=2).err
    assert project.entities()["a"]["at"] == "release-2.0"


def test_a_release_that_sorts_behind_says_so(project, repo):
    release(repo, "v1.0", "2024-01-01")
    project.configure().extract()
    release(repo, "v1.1", branch="old", parent="v1.0")
    assert "stays at 2024-01-01" in project.run("extract").err
    assert "after a newer tag" in project.run("export", "items", "--at", "v1.1", expect=2).err


@pytest.mark.parametrize("a_run_each", [False, True])
@pytest.mark.parametrize(
    ("names", "source"),
    [
        ("2021.12.14 0.6.14 0.6.15", {}),
        ("v1.0.0 v11.0.0 v1.2.0", {}),
        ("api-9.0.0 web-1.1.0", {"tags": ["api-*", "web-*"]}),
        ("v2.4.197 2026031300 2026040100 v2.5.0", {}),
        ("2026.7.29 2026.7.29-1 2026.7.29-2", {}),
    ],
)
def test_a_tag_is_never_newer_than_its_descendant(project, repo, names, source, a_run_each):
    project.configure(source)
    for name in names.split():
        release(repo, name)
        if a_run_each:
            project.extract()
            assert project.entities()["a"]["at"] == name
    project.extract()
    assert (project.revisions(), project.entities()["a"]["at"]) == (names.split(), name)


def test_a_branch_counts_by_its_last_tag(project, repo):
    release(repo, "v1.0", "v11.0", "v1.2")
    release(repo, "v2.0", branch="next", parent="v1.0")
    project.configure().extract()
    assert project.revisions() == ["v1.0", "v11.0", "v1.2", "v2.0"]


def test_history_vouches_for_no_pre_release_and_no_number_off_the_line(project, repo):
    release(repo, "v1.0.0", "v2.0.0-0", "v2.0.0", "v2.0.0-rc1", "i18n")
    release(repo, "20240101", branch="side", parent="v1.0.0")
    project.configure().extract()
    assert project.revisions() == ["v1.0.0", "v2.0.0"]


def test_status_shows_tags_that_are_left_out_and_newer_than_the_state(project, repo):
    release(repo, "v1.0-rc1", "v1.0")
    project.configure().extract()
    release(repo, "v2.0-rc1", "next")
    project.extract()
    shown = project.run("status").out
    assert ("v2.0-rc1" in shown, "next" in shown, "v1.0-rc1" in shown) == (True, True, False)
    release(repo, "v2.0")
    project.extract()
    assert "next" not in project.run("status").out


@pytest.mark.parametrize(
    ("since", "first"), [("2023-11-17T00:00:00+02:00", "v2"), ("2023-11-16T21:00:00-02:00", "v3")]
)
def test_since_honours_its_zone(project, repo, since, first):
    release(repo, "v1", "v2", "v3")
    project.configure({"since": since}).extract()
    assert project.revisions()[0] == first


def test_tags_that_differ_in_letter_case_need_no_two_files(project, repo):
    release(repo, "V3.4.1", "v3.4.1")
    project.configure({"url": f"file://{repo}"}).extract()
    names = [str(path).lower() for path in project.cache.rglob("*")]
    assert (project.revisions(), len(set(names))) == (["V3.4.1", "v3.4.1"], len(names))


def test_a_backport_does_not_take_a_source_back_from_its_bare_numbers(project, repo):
    release(repo, "v2.4.197", "2026031300")
    project.configure().extract()
    release(repo, "v2.4.198", branch="old", parent="v2.4.197")
    assert (project.extract().exit_code, project.entities()["a"]["at"]) == (0, "2026031300")
