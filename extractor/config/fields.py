"""The building blocks of the config's models."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from ...shared.errors import UsageError
from ...shared.records.fields import is_list
from ..formats.base import as_written


def checked(check: Any) -> AfterValidator:
    """Run a check that raises UsageError, so that pydantic adds the key's place."""

    def validate(value: Any) -> Any:
        try:
            check(value)
        except UsageError as error:
            raise ValueError(error) from None
        return value

    return AfterValidator(validate)


def _listed(value: Any) -> Any:
    return value if is_list(value) else [value]


def one_or_many(item: Any) -> BeforeValidator:
    return BeforeValidator(_listed, json_schema_input_type=item | list[item])


Text = Annotated[str, BeforeValidator(lambda value: as_written(value) or value), Field(min_length=1)]
Texts = Annotated[list[Text], one_or_many(str)]


class Keys(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)
