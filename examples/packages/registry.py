"""A handler: packages, their versions and the dependency edges between them, from several files per tag."""

from datetime import date
from pathlib import PurePosixPath
from typing import Any

from pydantic import BaseModel

from tagledger.extractor import Revision, Run


class Package(BaseModel):
    name: str
    description: str
    latest: str


class Version(BaseModel):
    package: str
    version: str
    released: date


class Dependency(BaseModel):
    package: str
    requires: str
    constraint: str


def handle(revision: Revision, run: Run) -> None:
    packages = run.repository("packages", Package, id="name")
    versions = run.repository("versions", Version, id=["package", "version"])
    edges = run.repository("dependencies", Dependency, id=["package", "requires"], indexes=["package"])

    # Each touched package is built again from all its files, so a full revision gives the same result.
    for name in sorted({PurePosixPath(path).parts[0] for path in (*revision.changed, *revision.deleted)}):
        manifest = revision.load(f"{name}/package.toml") if f"{name}/package.toml" in revision else None
        rows: list[dict[str, Any]] = revision.load(f"{name}/versions.csv") if manifest else []
        required: dict[str, str] = manifest.get("dependencies", {}) if manifest else {}
        with run.action(f"update {name}" if manifest else f"withdraw {name}"):
            if manifest:
                packages.save(
                    Package(name=name, description=manifest["description"], latest=rows[-1]["version"])
                )
            else:
                packages.delete(name)
            for old in versions.find(package=name):
                if old.version not in {row["version"] for row in rows}:
                    versions.delete((name, old.version))
            for row in rows:
                versions.save(Version(package=name, **row))
            for edge in edges.find(package=name):
                if edge.requires not in required:
                    edges.delete((name, edge.requires))
            for other, constraint in required.items():
                edges.save(Dependency(package=name, requires=other, constraint=constraint))
