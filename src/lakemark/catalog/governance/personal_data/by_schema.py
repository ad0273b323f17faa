"""Judging a column by its name, its type, its description and its table. The rules are for English names."""

import re
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from lakemark.catalog.governance.personal_data.vocabulary import (
    NOT_HUMAN,
    ORGANISATIONS,
    PEOPLE,
    TABLE_SUFFIXES,
    read_name,
)
from lakemark.model.codec import Json
from lakemark.model.column_types import common_name, type_class
from lakemark.model.personal_data import LABELS, Finding, Kind
from lakemark.search.analysis import words


class ColumnFacts(NamedTuple):
    name: str
    # text, number, time or other.
    type: str = "text"
    description: str = ""
    is_foreign_key: bool = False

    @classmethod
    def of(cls, name: str, field: Json, description: str, is_foreign_key: bool) -> "ColumnFacts":
        """`field` is its entry in a schema. A type that is not known counts as text."""
        common = common_name(field["nativeDataType"])
        class_ = next(iter((type_class(common) if common else field["type"])["type"]), "").rpartition(".")[2]
        return cls(name, "other" if common == "uuid" else _TYPES.get(class_, "text"), description, is_foreign_key)


class _Subject(Enum):
    """What a table's rows are, or whom a part of a column's name names."""

    PERSON = auto()
    ADDRESS = auto()
    ORGANISATION = auto()
    ANIMAL = auto()
    UNKNOWN = auto()


class _Rule(NamedTuple):
    kind: Kind
    # Matches the end of a name, as words with spaces between. What stands before it says whose it is.
    pattern: re.Pattern[str]
    # The confidence by subject. With none, it is not personal.
    confidence: dict[_Subject, float]
    types: frozenset[str]


_P, _A, _O, _N, _U = _Subject
_TYPES = {"NumberType": "number", "DateType": "time", "TimeType": "time", "BooleanType": "other"}
_TEXT = frozenset({"text"})
_DIGITS, _DATES = _TEXT | {"number"}, _TEXT | {"number", "time"}
_ALWAYS = dict.fromkeys(_Subject, 0.95)
_UNLESS_ANIMAL = {_P: 0.95, _A: 0.9, _O: 0.8, _U: 0.9}
_CONTACT = {_P: 0.95, _A: 0.9, _U: 0.7}
_OF_PEOPLE = {_P: 0.85}


def _rule(kind: Kind, pattern: str, confidence: dict[_Subject, float], types: frozenset[str] = _TEXT) -> _Rule:
    trailing = "(?: (?:text|value|detail|list|raw|clean|lower|upper|normalized|primary|home|work|mobile))*"
    return _Rule(kind, re.compile(f"(?:^| )(?:{pattern}){trailing}$"), confidence, types)


# The first that matches a name decides.
_RULES = (
    _rule(Kind.IP_ADDRESS, "(?:ip|ipv|ip v|remote|client ip)(?: address)|ip|ipv|x forwarded for", _ALWAYS, _DIGITS),
    _rule(Kind.EMAIL, "(?:e mail|email)(?: address| id| adress)?|mail address", {**_CONTACT, _U: 0.85}),
    _rule(Kind.EMAIL, "mail", _OF_PEOPLE),
    _rule(Kind.CREDENTIAL, "(?:password|passphrase|pass word|pass code)(?: hash| hashed| salt| digest)?", _ALWAYS),
    _rule(Kind.CREDENTIAL, "(?:api|secret|private|access) key|(?:client|api|totp|mfa) secret", _ALWAYS),
    _rule(Kind.CREDENTIAL, "(?:access|refresh|auth|api|session|reset|bearer) token|security answer", _ALWAYS),
    _rule(Kind.CREDENTIAL, "pin(?: code| number)?|pass|secret", {_P: 0.7}, _DIGITS),
    _rule(Kind.CREDENTIAL, "(?:user|login) name|login", {_P: 0.7, _U: 0.6}),
    _rule(Kind.NATIONAL_ID, "(?:ssn|nino|dni|cpf|bsn|pesel|aadhaar|nhs|social security)(?: number)?", _ALWAYS, _DIGITS),
    _rule(Kind.NATIONAL_ID, "national (?:id|identity|insurance)(?: card)?(?: number)?", _ALWAYS, _DIGITS),
    _rule(Kind.NATIONAL_ID, "passport(?: number| id)?|driv(?:er|er s|ing) license(?: number)?", _ALWAYS, _DIGITS),
    _rule(Kind.NATIONAL_ID, "(?:tax|taxpayer)(?: id| id number| number)|tin|license number", _OF_PEOPLE, _DIGITS),
    _rule(Kind.CARD_NUMBER, "(?:credit|debit|payment) card(?: number)?|(?:card|cc) number|cvv|cvc", _ALWAYS, _DIGITS),
    _rule(Kind.BANK_ACCOUNT, "iban|bank account(?: number)?", {**_ALWAYS, _O: 0.6}, _DIGITS),
    _rule(Kind.BANK_ACCOUNT, "routing number|sort code", {_P: 0.7}, _DIGITS),
    _rule(Kind.BIRTH_DATE, "dob|birth (?:date|day)|date (?:of )?birth|bdate|born (?:date|on)", _UNLESS_ANIMAL, _DATES),
    _rule(Kind.BIRTH_DATE, "birth year|year (?:of birth|born)", {_P: 0.6, _U: 0.5}, _DATES),
    _rule(Kind.BIRTH_DATE, "born|birth", {_P: 0.7}, frozenset({"time"})),
    _rule(Kind.PHONE, "(?:phone|mobile|cell|fax|contact|whatsapp) number|(?:cell|mobile) phone", _CONTACT, _DIGITS),
    _rule(Kind.PHONE, "phone|fax|msisdn", _CONTACT, _DIGITS),
    _rule(Kind.PHONE, "mobile|cell", _OF_PEOPLE, _DIGITS),
    _rule(Kind.NAME, "(?:first|last|middle|given|family|maiden|sur|fore|personal) name", _UNLESS_ANIMAL),
    _rule(Kind.NAME, "[flm] ?name|name (?:first|last|middle|given|family)|middle initial", _UNLESS_ANIMAL),
    _rule(Kind.NAME, "(?:full|legal|real|nick|display|preferred) name|name full|initial", {_P: 0.9}),
    _rule(Kind.ADDRESS, "(?:home|residential|mailing|billing|shipping|delivery|bill|ship) (?:to )?address", _CONTACT),
    _rule(Kind.ADDRESS, "address(?: line)?|street(?: name| address)?", {_P: 0.9, _A: 0.85, _U: 0.6}),
    _rule(Kind.ADDRESS, "(?:zip|post|postal) code|zip|(?:house|street) number", {_P: 0.7, _A: 0.7}, _DIGITS),
    _rule(Kind.ADDRESS, "line", {_A: 0.8}),
)
# Before "address", these make it no place to live.
_OTHER_ADDRESSES = frozenset({"mac", "web", "url", "wallet", "memory", "server", "host", "network", "contract"})
# A name that starts with one of these answers a question about the data, and is not the data.
_FLAGS = frozenset({"is", "has", "have", "allow", "can", "use", "show", "verified", "count", "number", "total"})
_CREDITED = re.compile(r"(?:directed|written|authored|signed|composed|painted|coached|founded) by$")
# Columns that only people have.
_PERSONAL_TRAITS = ("gender", "sex", "marital status", "occupation", "salary", "hire date")
_STRONG_KINDS = (Kind.NAME, Kind.BIRTH_DATE, Kind.NATIONAL_ID)
# A description is prose, so what it seems to say counts for less.
_DESCRIBED = 0.75
_ARTICLES = frozenset({"the", "a", "an", "s"})
_PREPOSITION = re.compile(r" (?:of(?! birth)|for|to|in|on|at|from|used|that|which|where|when|as|with|by|or|and) ")


def judge_table(table: str, columns: Sequence[ColumnFacts]) -> Iterator[tuple[ColumnFacts, Finding]]:
    named = [word for word in read_name(table) if word not in TABLE_SUFFIXES] or list(read_name(table))
    subject = _subject_of_table(named, columns)
    for column in columns:
        if found := _by_name(column, named, subject) or _by_description(column, subject):
            yield column, found


def _subject(named: Sequence[str]) -> _Subject:
    """By the last word, as English puts the thing itself last."""
    last = named[-1] if named else ""
    sets = {_P: PEOPLE, _A: ("address",), _O: ORGANISATIONS, _N: NOT_HUMAN}
    return next((subject for subject, known in sets.items() if last in known), _U)


def _subject_of_table(named: Sequence[str], columns: Sequence[ColumnFacts]) -> _Subject:
    if (subject := _subject(named)) is not _U:
        return subject
    for column in columns:
        text = " ".join(read_name(column.name))
        rule, before = _match(text) or (None, ())
        is_certain = rule and not before and rule.kind in _STRONG_KINDS and _U in rule.confidence
        if is_certain or text in _PERSONAL_TRAITS:
            return _P
    return _U


def _match(text: str) -> tuple[_Rule, list[str]] | None:
    """With the words before those that it matches."""
    return next(((rule, text[: at.start()].split()) for rule in _RULES if (at := rule.pattern.search(text))), None)


def _by_rules(text: str, type_: str, subject: _Subject) -> tuple[Kind, float, _Subject] | None:
    rule, before = _match(text) or (None, [])
    if rule is None or type_ not in rule.types or (before and before[0] in _FLAGS):
        return None
    if rule.kind is Kind.ADDRESS and before and before[-1] in _OTHER_ADDRESSES:
        return None
    # `store_phone` is not personal in a table of customers, and `owner_phone` is in a table of stores.
    whose = next((one for word in reversed(before) if (one := _subject([word])) is not _U), subject)
    return (rule.kind, rule.confidence[whose], whose) if whose in rule.confidence else None


def _by_name(column: ColumnFacts, table: Sequence[str], subject: _Subject) -> Finding | None:
    named, type_ = read_name(column.name), column.type
    text, in_people = " ".join(named), ", in a table of people"
    if found := _by_rules(text, type_, subject):
        kind, confidence, whose = found
        return Finding(kind, confidence, f"its name says {LABELS[kind]}{in_people * (whose is subject is _P)}")
    if not named or type_ != "text" or named[0] in _FLAGS or _match(text):
        return None
    *before, last = named
    if last == "name" and _subject(before) is _P:
        return Finding(Kind.NAME, 0.85, f'it is the name of a "{before[-1]}"')
    if subject is _P and _is_own_name(named, table):
        return Finding(Kind.NAME, 0.85, f"it is called name{in_people}")
    # As a foreign key, it is more likely an id.
    if (last in PEOPLE or _CREDITED.search(text)) and not column.is_foreign_key:
        return Finding(Kind.NAME, 0.6, "it holds text, and is called after a person's role")
    return None


def _is_own_name(named: Sequence[str], table: Sequence[str]) -> bool:
    """`name`, or with the start of the table's name before it, as in `s_name` and `stname`."""
    prefix = "".join(named).removesuffix("name")
    return prefix != "".join(named) and any(word.startswith(prefix) for word in ("".join(table), *table[-1:]))


def _by_description(column: ColumnFacts, subject: _Subject) -> Finding | None:
    """By what its first sentence opens with, such as "The buyer's e-mail address" or "Date of birth of the pupil"."""
    sentence = re.split(r"[.,;:(\n]", column.description[:300], maxsplit=1)[0]
    said = " ".join(part for word in words(sentence) if word not in _ARTICLES for part in read_name(word))
    thing, *rest = _PREPOSITION.split(said, maxsplit=1)
    whose = _subject(rest[0].split()) if rest else _U
    subject = subject if whose is _U else whose
    found = _by_rules(thing, column.type, subject)
    is_name = column.type == "text" and thing.split()[-1:] == ["name"]
    if not found and is_name and _P in (whose, _subject(thing.split()[:-1])):
        found = Kind.NAME, 0.85, _P
    if found is None or (confidence := round(found[1] * _DESCRIBED, 2)) < 0.5:
        return None
    return Finding(found[0], confidence, f"its description says {LABELS[found[0]]}")
