"""Changelogs for the importer's tests, written through `record()`."""

from tagledger.extractor import record


def publish(folder, entities, *, collection="items", name=None, revision=None, source="program", **settings):
    """One run that saves these entities, and deletes those given as None."""
    with record(folder, name=name, revision=revision, source=source) as run:
        repository = run.repository(collection, id=lambda _: current, **settings)
        for current, entity in entities.items():
            if entity is None:
                repository.delete(current)
            else:
                repository.save(entity)
    return folder


def digest(folder, run):
    return (folder / f"{run:08}.yaml").read_text().rpartition("digest: ")[2].strip('"\n')


def numbered(count, start=0, **fields):
    return {f"e{number:05}": fields for number in range(start, start + count)}


def without(count, start=0):
    return dict.fromkeys(numbered(count, start))
