"""What can be found in a column."""

from enum import StrEnum
from typing import NamedTuple

# The tag that is suggested for the built-in kinds, unless another is asked for.
DEFAULT_TAG = "pii"
# On a tag, the users' own kinds that it is suggested for. On a system, how it is classified.
KINDS, SETTINGS = "classificationKinds", "classificationSettings"


class Kind(StrEnum):
    NAME = "name"
    EMAIL = "email"
    PHONE = "phone"
    ADDRESS = "address"
    BIRTH_DATE = "birth_date"
    NATIONAL_ID = "national_id"
    CARD_NUMBER = "card_number"
    BANK_ACCOUNT = "bank_account"
    CREDENTIAL = "credential"
    IP_ADDRESS = "ip_address"


LABELS = {
    Kind.NAME: "a person's name",
    Kind.EMAIL: "an e-mail address",
    Kind.PHONE: "a telephone number",
    Kind.ADDRESS: "a postal address",
    Kind.BIRTH_DATE: "a date of birth",
    Kind.NATIONAL_ID: "a national id",
    Kind.CARD_NUMBER: "a card number",
    Kind.BANK_ACCOUNT: "a bank account",
    Kind.CREDENTIAL: "a credential",
    Kind.IP_ADDRESS: "an IP address",
}


class Finding(NamedTuple):
    # A `Kind`, or one that a user has added.
    kind: str
    # From 0 to 1. It orders findings, and is no measured probability.
    confidence: float
    # It never quotes a value.
    reason: str
