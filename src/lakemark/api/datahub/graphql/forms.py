"""Defining forms, assigning them to assets, and answering them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from lakemark.api.datahub.graphql.context import Context
from lakemark.api.datahub.graphql.mapping import Resolvers
from lakemark.api.datahub.graphql.mutations import mutation, resource, resources
from lakemark.api.datahub.graphql.properties import property_value
from lakemark.api.datahub.graphql.searching import USUAL_KINDS, filter_in
from lakemark.catalog.core.snapshot import Transaction
from lakemark.catalog.governance import form_answers, forms
from lakemark.catalog.governance.forms import FORM
from lakemark.model import limits
from lakemark.model.codec import Json
from lakemark.model.errors import TooLarge
from lakemark.model.queries import Criterion, Search


def _given(value: Any) -> Any:
    """An input without its nulls, which is how an aspect has it."""
    if isinstance(value, dict):
        return {name: _given(item) for name, item in value.items() if item is not None}
    return [_given(item) for item in value] if isinstance(value, list) else value


def _create(transaction: Transaction, given: Json) -> str:
    info = _given(given)
    return forms.create(transaction, info.pop("id", None), info)


def _update(transaction: Transaction, given: Json) -> str:
    form, given = resource(transaction, given["urn"], FORM), _given(given)
    fields = {name: given[name] for name in ("name", "description", "type") if name in given}
    forms.update(transaction, form, fields, given.get("promptsToAdd", ()), given.get("promptsToRemove", ()))
    return form.urn


def _assign(change: Callable[..., None], transaction: Transaction, given: Json) -> None:
    change(transaction, resource(transaction, given["formUrn"], FORM), resources(transaction, given["entityUrns"]))


def _answer(transaction: Transaction, given: Json) -> None:
    form, subject = resource(transaction, given["formUrn"], FORM), resource(transaction, given["urn"])
    sent = given.get("structuredPropertyParams")
    values = {sent["structuredPropertyUrn"]: list(map(property_value, sent["values"]))} if sent else {}
    paths = [path for path in given.get("fieldPaths") or [given.get("fieldPath")] if path]
    form_answers.answer(transaction, form, subject, given["promptId"], values, paths)


def _verify(transaction: Transaction, given: Json) -> None:
    form, subject = resource(transaction, given["formUrn"], FORM), resource(transaction, given["entityUrn"])
    form_answers.verify(transaction, form, subject)


async def _matches(context: Context, search: Search) -> Sequence[int]:
    async with context.meter.turn():
        found = await context.catalog.search.hits(context.caller, search, limits.FORM_ASSETS)
    if found.total > limits.FORM_ASSETS:
        raise TooLarge(f"that would change the forms of {found.total:,} assets; the limit is {limits.FORM_ASSETS:,}")
    return found.ids


async def _assign_by_filter(context: Context, source: Any, input: Json) -> Any:
    # `datahub forms upsert` sends an empty filter for a form that has none, which must not match everything.
    groups = [group for group in _given(input["orFilters"]) if group.get("and")]
    kinds = tuple(kind for kind in USUAL_KINDS if forms.FORMS in context.catalog.registry.entity(kind).aspects)
    search = Search("", kinds, filter_in(context, {"orFilters": groups}))
    ids = await _matches(context, search) if groups else []
    stored = {"or": [{"and": list(map(_criterion, group["and"]))} for group in groups]}

    def work(transaction: Transaction, _: Json) -> None:
        form = resource(transaction, input["formUrn"], FORM)
        forms.assign_by_filter(transaction, form, stored, list(transaction.by_ids(ids).values()))

    return await mutation(work)(context, source)


def _criterion(given: Json) -> Json:
    values = given.get("values") or ([given["value"]] if "value" in given else [])
    return {**{name: item for name, item in given.items() if name != "value"}, "values": values}


async def _delete(context: Context, source: Any, input: Json) -> Any:
    holding = tuple((Criterion(name, (input["urn"],)),) for name in forms.LISTS)
    ids = await _matches(context, Search(filter=holding, include_removed=True))

    def work(transaction: Transaction, _: Json) -> None:
        forms.delete(transaction, resource(transaction, input["urn"], FORM), list(transaction.by_ids(ids).values()))

    return await mutation(work)(context, source)


FORMS: Resolvers = {
    "Mutation.createForm": mutation(_create),
    "Mutation.updateForm": mutation(_update),
    "Mutation.submitFormPrompt": mutation(_answer),
    "Mutation.verifyForm": mutation(_verify),
    "Mutation.deleteForm": _delete,
    "Mutation.batchAssignForm": mutation(partial(_assign, forms.assign)),
    "Mutation.batchRemoveForm": mutation(partial(_assign, forms.unassign)),
    "Mutation.createDynamicFormAssignment": _assign_by_filter,
}
