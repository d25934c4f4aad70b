"""`status` and `verify`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from ...shared.errors import FINDINGS_EXIT_CODE
from ...shared.format.model import short_revision
from ...shared.log.chain import Log
from ...shared.log.signing import Trust
from ...shared.log.trusting import require_trusted
from ...shared.queries.entities import dangling_references
from ...shared.queries.status import LogStatus, log_status
from ...shared.state.upkeep import check_checkpoints
from ...shared.text import a_few, counted, short_digest
from ..options import Changelogs, ConfigFile, Database, Json, LogFormat, TrustFile, locate
from ..output.messages import say
from ..output.summaries import MOST_LISTED, first_problems, open_problems
from ..output.terminal import Cell, Style, print_json, print_lines, table

if TYPE_CHECKING:
    from ...importer.checks import StoreStatus

_VERDICTS = {
    "sound": "agrees with them.",
    "damaged": "is damaged, which costs only time. Delete it, and a later run writes another.",
    "unused": "is not in use, and a later run clears it away.",
}


def status_command(
    db: Database = None,
    check: Annotated[
        bool, typer.Option("--check", help="Exit 5 if anything is open, held, pending or lost.")
    ] = False,
    config: ConfigFile = None,
    changelogs: Changelogs = None,
    json: Json = False,
    log_format: LogFormat = "text",
) -> int:
    """Show the head of the log, its open problems and, with --db, what is pending.

    \b
    Examples:
      tagledger status
      tagledger status --db mongodb://localhost/catalogue --check
    """
    storage, name = locate(changelogs, config)
    log = Log(storage, missing_ok=bool(db))
    store = None
    if db:
        from ...importer.checks import store_status

        store = store_status(log, db, name=name)
    status = log_status(log)
    findings = [open_problems(status.trailer.open)] if status.trailer.open else []
    findings += [f"{status.held:,} held"] if status.held else []
    findings += _store_findings(store, pending=True)
    if json:
        print_json(status.as_json() | _store_json(store) | ({"missing": store.missing} if store else {}))
    else:
        print_lines([*_log_lines(status), *(["", *_store_lines(store)] if store else [])])
    return _conclude(
        findings if check else [],
        " `tagledger import` repairs the database." if store and store.missing else "",
    )


def _log_lines(status: LogStatus) -> list[str]:
    style, trailer = Style(), status.trailer
    if not status.run:
        return [style.plain(f"{status.location} has no changelog yet.")]
    lines = [
        style.bold(
            f"Log `{status.name}` in {status.location}: run {status.run}, {status.created}, "
            f"{short_digest(trailer.digest)}"
        )
    ]
    sources = [
        [name, short_revision(c.revision), c.commit[:10], c.date[:10]] for name, c in trailer.sources.items()
    ]
    collections: list[list[Cell]] = [
        [name, count, trailer.held.get(name, 0)] for name, count in trailer.entities.items()
    ]
    for rows, titles in (
        (sources, ["source", "revision", "commit", "date"]),
        (collections, ["collection", "entities", "held"]),
    ):
        lines += ["", *table(rows, titles)] if rows else []
    for source, tags in status.left_out.items():
        stands = short_revision(trailer.sources[source].revision)
        lines += [
            "",
            style.yellow(f"{source} has tags newer than {stands} that are left out: {a_few(tags)}."),
        ]
    lines += ["", f"{open_problems(trailer.open)}:" if trailer.open else "No open problems."]
    for severity, line in first_problems(trailer.first_open, trailer.open):
        lines.append((style.red if severity == "error" else style.yellow)(f"  {line}"))
    return lines


def _store_findings(store: "StoreStatus | None", *, pending: bool) -> list[str]:
    if store is None:
        return []
    findings = ["an import that is under way or was interrupted"] if store.position.interrupted else []
    if store.pending_runs and (pending or store.superseded or not store.position.run):
        findings.append(counted(store.pending_runs, "pending run"))
    if store.missing:
        kinds = {
            name: "missing from" if count > 0 else "too many in" for name, count in store.missing.items()
        }
        losses = [
            f"{counted(abs(store.missing[name]), 'document')} {kind} `{name}`" for name, kind in kinds.items()
        ]
        findings.append(a_few(losses))
    return findings


def _store_lines(store: "StoreStatus") -> list[str]:
    position = store.position
    stands = (
        f"is at run {position.run} since {position.finished}" if position.run else "has no import of this log"
    )
    findings = " and ".join(_store_findings(store, pending=True)) or "nothing pending"
    return [
        *map(Style().plain, [f"{store.database} {stands}, with {findings}.", *map(_pin_line, store.pins)])
    ]


def _pin_line(pin: dict[str, str | None]) -> str:
    revision, newest = (short_revision(pin[key] or "") for key in ("revision", "newest"))
    line = f"{pin['source']} is pinned to {revision}" + (
        f", and the log has {newest}." if newest not in ("", revision) else "."
    )
    if pin["tag"] in ("moved", "deleted"):
        fate = "moved upstream" if pin["tag"] == "moved" else "deleted upstream, or excluded"
        line += f" That tag was {fate}; the pin holds its commit {str(pin['commit'])[:10]}."
    if pin["kept_by"] == "database":
        line += " The log no longer has that revision, so its documents can be neither checked nor repaired."
    return line


def _store_json(store: "StoreStatus | None") -> dict[str, Any]:
    if store is None:
        return {}
    return {
        "database": store.database,
        "position": store.position.as_json(),
        "pending_runs": store.pending_runs,
        "pins": store.pins,
        "interrupted": store.position.interrupted,
    }


def _conclude(findings: list[str], advice: str = "") -> int:
    if findings:
        say(f"Found {', '.join(findings)}.{advice}", "error")
    return FINDINGS_EXIT_CODE if findings else 0


def verify_command(
    db: Database = None,
    trust: TrustFile = None,
    config: ConfigFile = None,
    changelogs: Changelogs = None,
    json: Json = False,
    log_format: LogFormat = "text",
) -> int:
    """Check every changelog and checkpoint, the chain and `references`; with --db, the database too.

    \b
    Examples:
      tagledger verify
      tagledger verify --db mongodb://localhost/catalogue
    """
    storage, name = locate(changelogs, config)
    log = Log(storage, missing_ok=bool(db))
    require_trusted(log, Trust.of(trust))
    log.verify()
    checkpoints = dict(check_checkpoints(log))
    damaged = [name for name, verdict in checkpoints.items() if verdict == "damaged"]
    dangling = dangling_references(log)
    store = None
    if db:
        from ...importer.checks import verify_store

        store = verify_store(log, db, name=name)
    drift = store.drift if store else {}
    if json:
        compared = {"drift": drift} if store else {}
        print_json(
            {
                "runs": log.runs,
                "checkpoints": checkpoints,
                "dangling": [item._asdict() for item in dangling],
                **_store_json(store),
                **compared,
            }
        )
    else:
        lines = [f"{counted(log.runs - log.first + 1, 'changelog')} in {log}: whole, and in one chain."]
        lines += [f"{name} {_VERDICTS[verdict]}" for name, verdict in checkpoints.items()]
        lines += [f"{item.text}." for item in dangling[: 4 * MOST_LISTED]]
        lines += _store_lines(store) if store else []
        lines += [
            f"{name}: {len(ids):,} {kind}: {a_few(ids, 10)}"
            for name in drift
            for kind, ids in drift[name].items()
        ]
        if store and store.position.run and not (drift or store.superseded):
            unchecked = any(pin["kept_by"] == "database" for pin in store.pins)
            lines.append(f"Its {'other ' if unchecked else ''}documents equal the log at that run.")
        print_lines(map(Style().plain, lines))
    differing = sum(len(ids) for kinds in drift.values() for ids in kinds.values())
    findings = [counted(len(dangling), "dangling reference")] if dangling else []
    if superseded := log.superseded_files():
        findings.append(
            f"{counted(len(superseded), 'superseded file')}, which the next `extract` or `copy` deletes"
        )
    findings += [counted(len(damaged), "damaged checkpoint")] if damaged else []
    findings += _store_findings(store, pending=False)
    findings += [counted(differing, "document that differs", "documents that differ")] if differing else []
    return _conclude(findings, (" `tagledger import --reconcile` repairs the database." if differing else ""))
