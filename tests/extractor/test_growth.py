"""The log, and the work behind it, grow no faster than the changes. `make bench` has the times."""

from support.project import items


def log_bytes(project):
    return sum(path.stat().st_size for path in project.changelogs.glob("*.yaml"))


def test_a_renamed_id_is_one_problem_that_holds_everything(project, repo):
    repo.commit({"a.json": items(*range(5000))}, "v1")
    project.configure().extract()
    before = log_bytes(project)
    repo.commit({"a.json": [{"ID": number} for number in range(5000)]}, "v2")
    assert (
        "(also record #2, record #3, record #4, record #5 and 4,995 more)"
        in project.run("extract", expect=5).err
    )
    (problem,) = project.run("problems", "--json").json["problems"]
    assert (problem["count"], len(problem["held"])) == (5000, 5000)
    repo.commit({"a.json": items(*range(5000))}, "v3")
    assert project.extract().held == {}
    assert (len(project.changes()), log_bytes(project) - before < before / 2) == (5000, True)


def test_rows_that_only_shift_record_no_problem_again(project, repo):
    bad = "".join(f",{n}\nr{n},x\nd{n},1\nd{n},2\nshort{n}\n" for n in range(300))
    for number in range(1, 6):
        repo.commit({"a.csv": "id,n\n" + "".join(f"new{n},1\n" for n in range(number)) + bad}, f"v{number}")
        result = project.configure(files="a.csv", types={"n": "int"}).extract()
        assert (result.open, result.exit_code) == ({"error": 4}, 5 if number == 1 else 0)
        assert (b"\nproblems:" in result.changelog.read_bytes()) == (number == 1)


def test_an_edit_among_many_claimants_records_only_that_claim(project, repo):
    repo.commit({f"{n:03}.json": items("x", n=n) for n in range(300)}, "v1")
    project.configure().extract()
    for number, (files, winner) in enumerate(
        [({"007.json": items("x", n=-1)}, 299), ({"299.json": None}, 298)], 2
    ):
        repo.commit(files, f"v{number}")
        assert project.extract().changelog.stat().st_size < 3000
        assert project.entities()["x"]["n"] == winner
    repo.commit({f"{n:03}.json": None for n in range(299) if n != 7}, "v4")
    assert (project.extract().open, project.entities()["x"]["n"]) == ({}, -1)


def test_two_files_that_share_many_ids_are_one_problem(project, repo):
    repo.commit({"a.json": items(*range(500), n=1), "b.json": items(*range(500), n=2)}, "v1")
    project.configure().extract()
    assert [(problem.file, problem.count) for problem in project.problems()] == [("b.json", 500)]


def test_find_loads_only_what_changed_and_what_it_finds(project, repo):
    source = """import pydantic
class Row(pydantic.BaseModel):
    id: str
    tag: str
    def model_post_init(self, _):
        print("made")
def handle(revision, run):
    rows = run.repository("items", Row)
    for number in range(10):
        rows.save(Row(id=f"{revision.name}/{number}", tag=revision.name))
    assert len(rows.find(tag=revision.name)) == 10
"""
    for number in range(1, 31):
        repo.commit({}, f"v{number}")
    project.module("hooks", source).write_config(sources={"data": {"url": repo, "handler": "hooks:handle"}})
    assert project.run("extract").err.count("made") == 3 * 300


def test_each_of_many_collections_gets_just_its_own_files(project, repo):
    paths = ["a/x.json", "a/b/X.JSON", "a-b/y.json", "ab/é_1.json", "c/[1].json", "z.json"]
    globs = {
        "a/*.json": [0],
        "a/**/*.json": [0, 1],
        "**/b/*": [1],
        "a*/*.json": [0, 2, 3],
        "{a,c}/*": [0, 4],
        "*/é_?.json": [3],
        r"c/\[1\].json": [4],
        "[y-z].json": [5],
        "*": [5],
    }
    repo.commit({path: {} for path in paths}, "v1")
    project.write_config(
        sources={"data": repo}, collections={f"c{n}": {"files": glob} for n, glob in enumerate(globs)}
    ).extract()
    assert [
        [*map(paths.index, sorted(project.entities(f"c{n}"), key=paths.index))] for n in range(len(globs))
    ] == [*globs.values()]
