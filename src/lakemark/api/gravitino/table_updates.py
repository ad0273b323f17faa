"""The items of a request that alters a table."""

from typing import Annotated

from lakemark.api.gravitino.updates import PROPERTIES, Draft, Update, UpdateComment
from lakemark.catalog.assets import table_changes
from lakemark.catalog.assets.columns import Column
from lakemark.catalog.assets.table_changes import After, Position
from lakemark.catalog.assets.tables import Table
from lakemark.model import json_fields
from lakemark.model.bodies import FieldPath, OptionalExpression, Text, Type, read_with
from lakemark.model.codec import Json
from lakemark.model.expressions import read_index


def _position(given: str | Json) -> Position:
    if isinstance(given, dict):
        return After(json_fields.text(given, "after"))
    return "first" if json_fields.one_of(given, "position", ("first", "default")) == "first" else "last"


class RenameTable(Update, tag="rename"):
    new_name: Text
    new_schema_name: str = ""

    def apply(self, draft: Draft[Table]) -> None:
        draft.name = self.new_name
        if self.new_schema_name:
            draft.schema = json_fields.not_blank(self.new_schema_name, "newSchemaName")


class AddColumn(Update):
    field_name: FieldPath
    type: Type
    nullable: bool = True
    comment: str | None = None
    auto_increment: bool = False
    default_value: OptionalExpression = None
    position: str | Json = "default"

    def apply(self, draft: Draft[Table]) -> None:
        name = json_fields.not_blank(self.field_name[-1], "fieldName")
        column = Column(name, self.type, self.nullable, self.comment, self.auto_increment, self.default_value)
        table_changes.add_column(draft.own, self.field_name[:-1], column, _position(self.position))


class DeleteColumn(Update):
    field_name: FieldPath
    if_exists: bool = False

    def apply(self, draft: Draft[Table]) -> None:
        table_changes.delete_column(draft.own, self.field_name, self.if_exists)


class RenameColumn(Update):
    old_field_name: FieldPath
    new_field_name: Text

    def apply(self, draft: Draft[Table]) -> None:
        table_changes.rename_column(draft.own, self.old_field_name, self.new_field_name)


class UpdateColumnPosition(Update):
    field_name: FieldPath
    new_position: str | Json

    def apply(self, draft: Draft[Table]) -> None:
        table_changes.move_column(draft.own, self.field_name, _position(self.new_position))


class UpdateColumnType(Update):
    field_name: FieldPath
    new_type: Type

    def apply(self, draft: Draft[Table]) -> None:
        with table_changes.column_or_field(draft.own, self.field_name) as column:
            column.type = self.new_type


class UpdateColumnComment(Update):
    field_name: FieldPath
    new_comment: str | None = None

    def apply(self, draft: Draft[Table]) -> None:
        with table_changes.column_or_field(draft.own, self.field_name) as column:
            column.comment = self.new_comment


class UpdateColumnNullability(Update):
    field_name: FieldPath
    nullable: bool

    def apply(self, draft: Draft[Table]) -> None:
        with table_changes.column_or_field(draft.own, self.field_name) as column:
            column.nullable = self.nullable


class UpdateColumnDefaultValue(Update):
    field_name: FieldPath
    new_default_value: OptionalExpression = None

    def apply(self, draft: Draft[Table]) -> None:
        table_changes.whole_column(draft.own, self.field_name, "defaultValue").default = self.new_default_value


class UpdateColumnAutoIncrement(Update):
    field_name: FieldPath
    auto_increment: bool

    def apply(self, draft: Draft[Table]) -> None:
        table_changes.whole_column(draft.own, self.field_name, "autoIncrement").auto_increment = self.auto_increment


class AddTableIndex(Update):
    index: Annotated[Json, read_with(read_index)]

    def apply(self, draft: Draft[Table]) -> None:
        draft.own.indexes.append(self.index)


class DeleteTableIndex(Update):
    name: Text
    if_exists: bool = False

    def apply(self, draft: Draft[Table]) -> None:
        table_changes.delete_index(draft.own, self.name, self.if_exists)


TABLE_UPDATES = (
    *(RenameTable, UpdateComment, *PROPERTIES),
    *(AddColumn, DeleteColumn, RenameColumn, UpdateColumnPosition, UpdateColumnType, UpdateColumnComment),
    *(UpdateColumnNullability, UpdateColumnDefaultValue, UpdateColumnAutoIncrement, AddTableIndex, DeleteTableIndex),
)
