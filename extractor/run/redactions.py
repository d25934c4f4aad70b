"""What a log's redactions mean for today's config."""

from collections.abc import Iterable

from msgspec import structs

from ...shared.errors import UsageError
from ...shared.log.chain import Log
from ...shared.records.paths import is_within
from ..mapping.mapper import Mapper
from ..state.entities import State


def honour_redactions(log: Log, state: State, mappers: Iterable[Mapper]) -> list[str]:
    """Returns notes. Renaming a collection, or reading its files once more, must not bring the data back."""
    notes: list[str] = []
    for mapper in mappers if state.redactions else ():
        for name in [*state.redactors] if mapper.name not in log.collections() else ():
            if name != mapper.name and _reads_files_of(log, mapper, name):
                taken = (
                    structs.replace(each, collection=mapper.name)
                    for each in state.redactions
                    if each.collection == name
                )
                state.redact([each for each in taken if each not in state.redactions])
                notes.append(
                    f"`{mapper.name}` reads the files of `{name}`, and so takes over its redactions."
                )
        if mapper.config.merge and (redactor := state.redactors.get(mapper.name)):
            for field in mapper.required:
                if any(is_within(field, gone) for gone in redactor.fields):
                    raise UsageError(
                        f"`{field}` of `{mapper.name}` was redacted, so no merged entity has it. Take it "
                        "out of `required`, or give it a default in the `model`."
                    )
    return notes


def _reads_files_of(log: Log, mapper: Mapper, collection: str) -> bool:
    """Whatever its source is called now. A collection that was emptied has its files in its past."""
    sections = (section for section in log.sections() if collection in section.revision.counts)
    files = (
        change.file for section in sections for change in section.changes() if change.collection == collection
    )
    return any(map(mapper.files.matches, filter(None, files)))
