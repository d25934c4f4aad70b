"""The commands of the runbooks, and of the pages on buckets and signatures, as they are written."""

import shlex
import shutil

import pytest
import yaml

from support.cluster import Cluster
from support.databases import compared_drift, records
from support.examples import lay_out
from support.manifests import job_spec, rendered, workloads
from support.project import ROOT, finish, items
from support.runbooks import follow, steps
from tagledger.importer import import_changelogs, store_status
from tagledger.shared import copy_log
from tagledger.shared.log.chain import Log


@pytest.fixture
def released(project, repo):
    repo.commit({"a.json": items("a")}, "v1")
    return project.configure()


def test_three_clusters_from_one_bucket(project, repo, s3, new_database):
    moving, applying = steps("operations.md", "Three clusters from one bucket")
    repo.commit({"db.json": {"text/css": {"version": 1}}}, "v1")
    mapping = {"files": "db.json", "id": "$key", "indexes": ["extensions"]}
    project.write_config(sources={"mime-db": f"file://{repo}"}, collections={"mime_types": mapping}).extract()
    databases = {
        name: new_database("sqlite" if name == "staging" else "standalone")
        for name in ("staging", "europe", "america")
    }
    import_changelogs(project.changelogs, databases["europe"].url)
    follow(project, moving, bucket := s3.new_url())

    shutil.copytree(ROOT / "k8s", project.path / "k8s")
    overlay = project.path / "k8s/overlays/bucket/kustomization.yaml"
    overlay.write_text(
        overlay.read_text().replace("s3://your-bucket", bucket) + "components: [../../signed]\n"
    )
    access = {"AWS_ENDPOINT_URL": s3.endpoint()}
    given = {
        name: {"tagledger-db": each.url, "tagledger-bucket-reader": access}
        for name, each in databases.items()
    }
    given["staging"]["tagledger-bucket-writer"] = access
    clusters = {}
    # Three control planes are too much for this suite, so each call is carried out on the stand-in.
    for line in follow(project, f'kubectl() {{ echo "$@"; }}\n{applying}').out.splitlines():
        _, name, verb, *_, what, last = shlex.split(line)
        if verb == "apply":
            clusters[name] = Cluster(project, project.path / last, given[name])
        else:
            key, _, file = last.removeprefix("--from-file=").partition("=")
            given[name][what] = {key: project.path / (file or key)}

    repo.commit({"db.json": {"text/css": {"version": 2}}}, "v2")
    clusters["staging"].run("tagledger-extract")
    for name, database in databases.items():
        clusters[name].run("tagledger-import")
        assert records(database, "mime_types") == {"text/css": {"version": 2}}
    follow(project, "ssh-keygen -q -t ed25519 -N '' -f other")
    project.run("sign", "--signing-key", "other", "--trust", "key.pub", "--changelogs", f"{bucket}/tagledger")
    assert "claims the key" in finish(clusters["europe"].start("tagledger-import"), 3).err


@pytest.mark.parametrize("backup", ["current", "behind"])
def test_a_lost_volume(released, repo, s3, backup):
    keeping, restoring, switching = steps("operations.md", "A lost volume")
    db, bucket = f"sqlite:///{released.path}/tagledger.db", s3.new_url()
    released.extract()
    follow(released, keeping, bucket)
    if backup == "behind":
        repo.commit({"a.json": items("a", "b")}, "v2")
        released.extract()
    import_changelogs(released.changelogs, db)
    shutil.rmtree(released.changelogs)
    repo.commit({"a.json": items("a", "b", "c")}, "v3")
    follow(released, restoring, bucket, expect=3 if backup == "behind" else 0)
    if backup == "behind":
        follow(released, switching)
    status = store_status(released.changelogs, db)
    drift = compared_drift(released.changelogs, db)
    assert (status.pending_runs, drift, list(released.entities())) == (0, {}, ["a", "b", "c"])


def test_the_first_steps_with_a_bucket(released, s3, mongo):
    (script,) = steps("buckets.md", "Buckets")
    follow(released, script.replace("mongodb://localhost/shop", mongo.url), s3.new_url())
    assert list(records(mongo, "items")) == ["a"]


def test_signing_checking_by_hand_and_rotating(released):
    for title in ("Signing the log", "Rotating a key"):
        follow(released, *steps("signatures.md", title))
    (checking,) = steps("signatures.md", "Checking without tagledger")
    assert (Log(released.changelogs).runs, "Good" in follow(released, checking).out) == (2, True)
    first = released.changelogs / "00000001.yaml"
    first.write_text(first.read_text().replace("revisions: 1", "revisions: 2"))
    follow(released, checking, expect=255)


def test_beginning_to_sign(released):
    released.extract()
    assert "2 changelogs" in follow(released, *steps("signatures.md", "Beginning on a log that has runs")).out


def test_a_leaked_secret(project, repo, s3):
    repo.commit({"a.json": items("a", token="hunter2-secret")}, "v1").commit({"a.json": items("a")}, "v2")
    project.configure(history=True).run("sync")
    copy_log(project.changelogs, f"{(bucket := s3.new_url())}/backup")
    assert b"hunter2" in (project.path / "tagledger.db").read_bytes()
    follow(project, *steps("operations.md", "A leaked secret"), bucket)
    backup = Log(f"{bucket}/backup").storage
    kept = [block for name in backup.names() for block in backup.read(name, 0, 10**6)]
    kept += [path.read_bytes() for path in (*project.changelogs.iterdir(), project.path / "tagledger.db")]
    assert len(kept) == 4 and b"hunter2" not in b"".join(kept)


def test_a_changed_mapping(released, repo):
    repo.commit({"b.json": items("b")}, "v2")
    released.run("sync")
    follow(released.configure(set={"file": "$stem"}), *steps("operations.md", "A changed mapping"))
    assert released.entities(at="v1") == {"a": {"id": "a", "file": "a"}}
    assert released.run("verify", "--db", "sqlite:///tagledger.db", "--json").json["pending_runs"] == 0


def test_promote_roll_back_and_fix(project, repo, new_database):
    databases = {"STAGING": new_database("sqlite"), "PRODUCTION": new_database("standalone")}
    urls = {name: database.url for name, database in databases.items()}
    project.configure()
    story = [("v1.0.0", None), ("v2.0.0", None), (None, None), ("v1.0.1", "refs/tags/v1.0.0")]
    seen = []
    for script, (tag, parent) in zip(
        steps("operations.md", "Promote, roll back and fix"), story, strict=True
    ):
        if tag:
            repo.commit(
                {"a.json": items("a", at=tag)}, tag, branch="old" if parent else "main", parent=parent
            )
        if parent:
            refused = project.run("sync", "--db", urls["PRODUCTION"], "--pin", f"data@{tag}", expect=2)
            assert "tagledger rebuild" in refused.err
        follow(project, script, env=urls)
        import_changelogs(project.changelogs, urls["PRODUCTION"])
        seen.append([records(database)["a"]["at"] for database in databases.values()])
    assert seen == [["v1.0.0"] * 2, ["v2.0.0"] * 2, ["v2.0.0", "v1.0.0"], ["v2.0.0", "v1.0.1"]]


def test_the_tutorials_release(project):
    lay_out(project, "catalogue").run("sync")
    author = {"GIT_AUTHOR_NAME": "Test", "GIT_AUTHOR_EMAIL": "test@example.com"}
    assert '"8.70" → "8.90"' in follow(project, *steps("tutorial.md", "4. Make a release"), env=author).out
    assert project.entities("teas", at="v1.12.0")["keemun"]["price"] == "8.90"


@pytest.mark.parametrize("overlay", ["replay", "live", "sync"])
def test_the_signed_component_reaches_every_workload(tmp_path, overlay):
    shutil.copytree(ROOT / "k8s", tmp_path / "k8s")
    keys = (folder := tmp_path / "k8s/overlays" / overlay) / "kustomization.yaml"
    listed = yaml.safe_load(keys.read_text())
    keys.write_text(yaml.safe_dump(listed | {"components": [*listed.get("components", []), "../../signed"]}))
    for name, workload in workloads(rendered(folder)).items():
        (container,) = job_spec(workload)["template"]["spec"]["containers"]
        variables = {each["name"] for each in container["env"]}
        assert {"TAGLEDGER_CHANGELOGS", "TAGLEDGER_TRUST"} <= variables, name
        assert ("TAGLEDGER_SIGNING_KEY" in variables) == bool({"extract", "sync"} & {*container["args"]}), (
            name
        )
