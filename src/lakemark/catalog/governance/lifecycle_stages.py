"""Lifecycle stages, such as "draft". Each says which entity types may be in it, and from which stages."""

from lakemark.catalog.core.editor import Editor, operation
from lakemark.model.errors import Conflict, Invalid, clip
from lakemark.model.records import Node

STAGE = "lifecycleStageType"
# Among the stages that may come before another, this stands for having none.
_NO_STAGE = "urn:li:lifecycleStageType:__NONE__"


@operation
def set_stage(edit: Editor, node: Node, stage: Node | None) -> None:
    status, wanted = edit.current(node.urn, "status"), stage.urn if stage else None
    if status.get("lifecycleStage") == wanted:
        return
    if stage is not None:
        info = edit.current(stage.urn, "lifecycleStageTypeInfo")
        if node.kind not in info.get("entityTypes", [node.kind]):
            raise Invalid(f'a {node.kind} cannot be in the stage "{clip(stage.name)}"')
        allowed = info.get("transitionPolicy", {}).get("allowedPreviousStages")
        if allowed is not None and status.get("lifecycleStage", _NO_STAGE) not in allowed:
            raise Conflict(f'"{clip(node.name)}" cannot go from its present stage to "{clip(stage.name)}"')
    removed = status.get("removed", False)
    edit.update(node.urn, "status", removed=removed, lifecycleStage=wanted, lifecycleLastUpdated=edit.stamp)
