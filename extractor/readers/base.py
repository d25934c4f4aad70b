"""What every reader is given, and what it must do."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from msgspec import Struct

from ...shared.format.model import Aside, Reading
from ..mapping.parsed import Parsed
from ..route import Route
from ..state.claims import Claims
from ..state.entities import State
from ..state.result import ExtractResult
from ..trees import Commit
from .parsing import Task
from .walk import Walker


class Step(Struct, eq=False):
    """A revision that a run may record."""

    commit: Commit
    # Set unless the source's state moves to it, or stands there.
    aside: Aside | None = None
    # Whether the log doesn't have it yet.
    new: bool = False


class Steps(NamedTuple):
    """In the order in which they are recorded."""

    deleted: list[Step]
    late: list[Step]
    # Both are at the route's base, if it has one. What an edit of the config or a hook changes there is a
    # revision of its own. What is the base's own doing, as on a handler's second try, goes under its name.
    edit: Step | None
    again: Step | None
    ahead: list[Step]

    def in_order(self) -> list[Step]:
        return [*self.deleted, *self.late, *filter(None, (self.edit, self.again)), *self.ahead]


class Setting(Struct, frozen=True):
    """Where one source's readers work."""

    source: str
    # Without credentials.
    url: str
    route: Route
    walker: Walker
    state: State
    result: ExtractResult
    # By collection.
    claims: Callable[[str], Claims]

    def last_reading(self, reader: str) -> Reading | None:
        cursor = self.state.cursors.get(self.source)
        return cursor.readings.get(reader) if cursor else None


Results = Sequence[tuple[Task, Parsed]]


class Reader(Protocol):
    """One way to read one source's revisions into the state. The methods are called in this order."""

    # Its key among the cursor's readings.
    name: str

    def plan(self, steps: Steps) -> dict[Step, list[Task]]:
        """The steps that it reads, each with the files to parse for it. It changes nothing."""
        ...

    def read(self, step: Step, results: Results) -> Callable[[], None]:
        """Do all that can fail in git. What it returns records the step, so none is left half recorded."""
        ...

    def conclude(self) -> Callable[[], None]:
        """The same for what it has to add to the last step, whether or not it reads that."""
        ...

    def reading(self, *, finished: bool) -> Reading:
        """How far it has come, for the next run to go on from."""
        ...
