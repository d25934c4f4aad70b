"""Cron lines with the meaning that Kubernetes gives them, as APScheduler triggers."""

import re
from datetime import datetime, tzinfo

from apscheduler.triggers.base import BaseTrigger  # pyright: ignore[reportMissingTypeStubs]
from cronsim import CronSim, CronSimError

from ...shared.errors import UsageError

_MACROS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_DAY_RANGES = {2: "1-31", 4: "0-6"}


class CronTrigger(BaseTrigger):
    """APScheduler's own counts weekdays from Monday, and wants both day fields to match."""

    def __init__(self, line: str, zone: tzinfo) -> None:
        fields = _MACROS.get(line.strip().lower(), line).replace("?", "*").split()
        if len(fields) != 5:
            raise UsageError(
                f"--cron takes five fields (minute hour day month weekday) or @daily, not `{line}`."
            )
        for index, whole in _DAY_RANGES.items():
            # To Kubernetes `*/2` restricts the day as a list does; classic cron counts it as `*`.
            fields[index] = re.sub(r"^\*/(?!1$)", f"{whole}/", fields[index])
        # Sunday is also 7, which a step from a single weekday must not run into.
        fields[4] = re.sub(r"(^|,)([0-6]|[a-zA-Z]{3})/", r"\1\2-6/", fields[4])
        self._expression, self._zone = " ".join(fields), zone
        try:
            never = self.get_next_fire_time(None, datetime.now(zone)) is None
        except CronSimError as error:
            raise UsageError(
                f"--cron `{line}` is not valid: {str(error).lower()}. Mend that field."
            ) from None
        if never:
            raise UsageError(f"--cron `{line}` never fires. Check its day and month.")

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime | None:  # pyright: ignore[reportIncompatibleMethodOverride]
        return next(CronSim(self._expression, (previous_fire_time or now).astimezone(self._zone)), None)
