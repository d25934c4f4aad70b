"""The real histories in TAGLEDGER_CORPUS: their mappings, and the counts that its README gives."""

import shutil
from pathlib import Path

MIME = {"files": "db.json", "id": "$key"}
# Name -> repository, follow, mapping, and the expected counts.
CASES = {
    "mime-db tags": (
        "mime-db",
        "tags",
        MIME,
        {"revisions": 64, "insert": 2586, "update": 2637, "move": 0, "remove": 64, "entities": 2522},
    ),
    "mime-db commits": (
        "mime-db",
        "commits",
        MIME,
        {"revisions": 298, "insert": 2667, "update": 4040, "move": 0, "remove": 66, "entities": 2601},
    ),
    "linguist": (
        "linguist",
        "tags",
        {"files": "lib/linguist/languages.yml", "id": "$key"},
        {"revisions": 185, "insert": 859, "move": 0, "remove": 45, "entities": 814},
    ),
    "semantic-conventions": (
        "semantic-conventions",
        "tags",
        {"files": "model/**/*.{yaml,yml}", "records": "groups", "id": "id"},
        {
            "revisions": 26,
            "insert": 1274,
            "update": 2629,
            "move": 347,
            "remove": 323,
            "entities": 951,
            "open_errors": 26,
            "exit_code": 5,
        },
    ),
    "country-codes": (
        "country-codes",
        "commits",
        {"files": "data/country-codes.csv", "id": "ISO3166-1-Alpha-3"},
        {"revisions": 46, "insert": 249, "entities": 249},
    ),
    "browser-compat-data": (
        "browser-compat-data",
        "tags",
        {"files": ["**/*.json", "!browsers/**"], "id": "feature", "parse": "compat_hook:parse"},
        {
            "revisions": 548,
            "insert": 26383,
            "update": 220470,
            "move": 1687,
            "remove": 6115,
            "entities": 20268,
        },
    ),
}


def configure(project, case, clone, source=None, **keys):
    name, follow, mapping, _ = CASES[case]
    shutil.copy(Path(__file__).with_name("compat_hook.py"), project.path)
    return project.write_config(
        sources={name: {"url": clone, "follow": follow} | (source or {})},
        collections={"items": mapping | keys},
    )


def check_counts(case, result):
    expected = {"exit_code": 0} | CASES[case][3]
    found = result["collections"]["items"] | result
    assert {key: found[key] for key in expected} == expected
