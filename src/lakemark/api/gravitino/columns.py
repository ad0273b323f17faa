"""Columns, in the requests and replies of tables and views."""

from lakemark.catalog.assets.columns import Column
from lakemark.model.bodies import Body, OptionalExpression, Text, Type
from lakemark.model.codec import Json


class ColumnRequest(Body, forbid_unknown_fields=True):
    name: Text
    type: Type
    nullable: bool = True
    comment: str | None = None
    auto_increment: bool = False
    default_value: OptionalExpression = None

    def column(self) -> Column:
        return Column(self.name, self.type, self.nullable, self.comment, self.auto_increment, self.default_value)


def column_document(column: Column) -> Json:
    document = column.as_struct_field()
    document["autoIncrement"] = column.auto_increment
    if column.default is not None:
        document["defaultValue"] = column.default
    return document
