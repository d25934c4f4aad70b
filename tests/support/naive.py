"""What the extractor should come to, worked out the slow way: the whole tree at every revision."""

from collections import Counter

BROKEN = "[{"


def in_order(tags, parents):
    """`tags` maps a number to its commit. From the end: the highest that no other descends from."""

    def ancestors(commit):
        return {parents[commit], *ancestors(parents[commit])} if parents[commit] else set()

    left, ordered = set(tags), []
    while left:
        hidden = {ancestor for number in left for ancestor in ancestors(tags[number])}
        ordered.insert(0, max(number for number in left if tags[number] not in hidden))
        left.remove(ordered[0])
    return ordered


def _readable_ids(tree):
    return {row["id"] for rows in tree.values() if rows != BROKEN for row in rows if row["n"] != "bad"}


class NaiveMapping:
    """Records have an `id`, which can be blank, and an `n`, which can be bad."""

    def __init__(self):
        self.state, self.changes = {}, []
        # Path -> id -> "live", "rejected", or the set of bad records that hold it (empty for a broken file).
        self.says = {}
        # Path -> its records without an id, when it was last readable.
        self.nameless = {}
        self.known = set()

    def read(self, revision, tree, ignored, next_tree=None):
        """`next_tree` is for an edit that newer revisions follow, which adds no field to what they drop."""
        orphans = {name: "live" for path, says in self.says.items() if path not in tree for name in says}
        says, live, nameless = {}, {}, {}
        for path, content in sorted(tree.items()):
            had = self.says.get(path, {}) if path in self.known else orphans
            if content == BROKEN:
                says[path] = {name: set() if say == "live" else say for name, say in had.items()}
                nameless[path] = self.nameless.get(path, set())
                continue
            rows = [{key: value for key, value in row.items() if key not in ignored} for row in content]
            counted = Counter(str(sorted(row.items())) for row in rows if not row["id"])
            nameless[path] = {(row, number) for row, times in counted.items() for number in range(times)}
            fresh = nameless[path] - self.nameless.get(path, set())
            if revision.startswith("edit"):  # The same bad records, which go on holding what they held.
                had = {name: say for name, say in had.items() if isinstance(say, set) and say}
            still = {name: say for name, say in had.items() if isinstance(say, set) and say & nameless[path]}
            good = {row["id"]: (row, path) for row in rows if row["id"] and row["n"] != "bad"}
            says[path] = (dict.fromkeys(had, fresh) if fresh else {}) | still
            says[path] |= {row["id"]: "rejected" for row in rows if row["id"]} | dict.fromkeys(good, "live")
            live |= good
        for name in live.keys() - _readable_ids(next_tree) if next_tree is not None else ():
            row, path = live[name]
            live[name] = {key: row[key] for key in row if key in self.state[name][0]}, path
        for each in says.values():
            for name in [name for name, say in each.items() if isinstance(say, set)]:
                if name in live or name not in self.state:
                    del each[name]
        held = {name: old for name, old in self.state.items() if any(name in each for each in says.values())}
        self._move_to(held | live, revision)
        self.says, self.nameless = says, nameless
        self.known = {path for path in tree if says[path] or nameless[path] or tree[path] == BROKEN}

    def _move_to(self, state, revision):
        for name in self.state.keys() | state.keys():
            old, new = self.state.get(name), state.get(name)
            if old != new:
                op = (
                    "insert" if not old else "remove" if not new else "move" if old[0] == new[0] else "update"
                )
                self.changes.append((revision, name, op))
        self.state = state


# It keeps an entity for each tag and a running count, and raises after doing so if c.json is broken.
HANDLER = """def handle(revision, run):
    saved = run.repository("releases")
    total = (saved.get("total") or {"n": 0})["n"]
    saved.save({"id": "total", "n": total + WEIGHT * len(revision.changed)})
    saved.save({"id": revision.name, "deleted": revision.deleted})
    if "c.json" in revision:
        revision.load("c.json")
"""


def handled(trees, weight):
    """What HANDLER saves for these tags and trees, in order."""
    saved, before = {}, {}
    for tag, tree in trees:
        if tree.get("c.json") != BROKEN:
            changed = [path for path in tree if repr(tree[path]) != repr(before.get(path))]
            total = saved.get("total", {"n": 0})["n"] + weight * len(changed)
            saved["total"] = {"id": "total", "n": total}
            saved[tag] = {"id": tag, "deleted": sorted(before.keys() - tree.keys())}
            before = tree
    return saved
