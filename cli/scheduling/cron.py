"""Reads cron lines with the meaning that Kubernetes gives them."""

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
# The indexes of a cron line's two day fields.
_DAY_OF_MONTH, _WEEKDAY = 2, 4


class CronTrigger(BaseTrigger):
    """An APScheduler trigger that fires when a Kubernetes CronJob with the same cron line would.

    APScheduler's own trigger differs: it counts weekdays from Monday, and wants both day fields to match.
    A line that is not valid, or never fires, raises `UsageError`.
    """

    def __init__(self, line: str, zone: tzinfo) -> None:
        fields = _MACROS.get(line.strip().lower(), line).replace("?", "*").split()
        if len(fields) != 5:
            raise UsageError(
                f"--cron takes five fields (minute hour day month weekday) or @daily, not `{line}`."
            )
        # To Kubernetes, `*/2` restricts the day as a list does, whereas classic cron counts it as `*`.
        for index, full_range in ((_DAY_OF_MONTH, "1-31"), (_WEEKDAY, "0-6")):
            fields[index] = re.sub(r"^\*/(?!1$)", f"{full_range}/", fields[index])
        # A step from a single weekday, such as `1/2`, must end at 6, since 7 is Sunday again.
        fields[_WEEKDAY] = re.sub(r"(^|,)([0-6]|[a-zA-Z]{3})/", r"\1\2-6/", fields[_WEEKDAY])
        self._expression = " ".join(fields)
        self._zone = zone
        try:
            first_time = self.get_next_fire_time(None, datetime.now(zone))
        except CronSimError as error:
            raise UsageError(
                f"--cron `{line}` is not valid: {str(error).lower()}. Mend that field."
            ) from None
        if first_time is None:
            raise UsageError(f"--cron `{line}` never fires. Check its day and month.")

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime | None:  # pyright: ignore[reportIncompatibleMethodOverride]
        """Return the first matching time after the previous one, or after `now` if there was none."""
        return next(CronSim(self._expression, (previous_fire_time or now).astimezone(self._zone)), None)
