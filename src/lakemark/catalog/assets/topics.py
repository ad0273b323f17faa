"""Topics are datasets."""

from lakemark.catalog.assets import lifecycle
from lakemark.catalog.assets.lifecycle import Alteration, NewObject
from lakemark.catalog.assets.places import Place
from lakemark.catalog.core.editor import Editor, operation
from lakemark.model.records import Node


@operation
def create(edit: Editor, place: Place, new: NewObject) -> None:
    lifecycle.create_asset(edit, place, new, "Topic")


@operation
def alter(edit: Editor, place: Place, topic: Node, wanted: Alteration) -> None:
    lifecycle.alter_asset(edit, place, topic, wanted, "Topic")
