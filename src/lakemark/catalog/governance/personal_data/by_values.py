"""Judging a column by a sample of its values. Nothing here keeps, logs or quotes one.

Its libraries are the extra `samples`, and are imported where they are used.
"""

import ipaddress
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from lakemark.model.errors import Invalid, clip
from lakemark.model.personal_data import LABELS, Finding, Kind

# One number in ten passes a check digit by chance, so nearly all must, and there must be several.
_SHARE, _FEWEST = 0.8, 4
_EMAIL = re.compile(r"[^@\s/:]+@[^@\s/:.]+(?:\.[^@\s/:.]+)*\.[^\W\d_]{2,}")
_HASH = re.compile(r"\$(?:2[aby]|argon2(?:id?|d)|scrypt|[56y])\$\S{20,}|pbkdf2[_:]sha\d+[$:]\S{20,}")
# By the first digits and the length: Visa, Mastercard, American Express, Diners, JCB, and Discover with UnionPay.
_CARD = re.compile(r"4\d{15}(?:\d{3})?|(?:5[1-5]|2[2-7])\d{14}|3[47]\d{13}|3[068]\d{12}|35\d{14}|6[0245]\d{14,17}")
_WRITTEN_AS_PHONE = re.compile(r"\+\d[\d ()./-]*|\(?\d+[ ()./-][\d ()./-]*")
_SSN = re.compile(r"\d{3}-\d\d-\d{4}")
# As python-stdnum calls them. Each has a check digit.
_NATIONAL_IDS = """be.nn br.cpf ca.sin ch.ssn cn.ric es.dni fi.hetu fr.nir gb.nhs in.aadhaar it.codicefiscale mx.curp
    nl.bsn no.fodselsnummer pl.pesel ro.cnp se.personnummer tr.tckimlik za.idnr"""
# Some of those are padded with zeros, which would let small numbers pass.
_SHORTEST_ID = 8


class Test(NamedTuple):
    kind: str
    label: str
    passes: Callable[[str], bool]


@contextmanager
def needing_libraries() -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        how = "install Lakemark with its samples extra, as in `pip install '.[samples]'`"
        raise Invalid(f"the server lacks {error.name or 'a library'}; {how}") from None


def number_check(name: str) -> Callable[[str], bool]:
    """`name` is a country's code and python-stdnum's name for one of its numbers, such as `nl.bsn`."""
    with needing_libraries():
        from stdnum import get_cc_module

    module = get_cc_module(*name.split(".")) if re.fullmatch(r"[a-z]{2}\.[a-z][a-z0-9_]*", name) else None
    if module is None or not hasattr(module, "is_valid"):
        raise Invalid(f'python-stdnum has no number "{clip(name)}"; give one such as nl.bsn')
    check: Callable[[str], bool] = module.is_valid
    return check


def pattern_check(pattern: str) -> Callable[[str], bool]:
    """With RE2, which takes linear time whatever the pattern."""
    with needing_libraries():
        import re2

    options = re2.Options()
    options.log_errors = False
    try:
        compiled = re2.compile(pattern, options)
    except re2.error as error:
        raise Invalid(f"the pattern of values is not valid: {clip(error.args[0].decode(errors='replace'))}") from None
    return lambda value: compiled.fullmatch(value) is not None


def check_region(region: str) -> None:
    with needing_libraries():
        import phonenumbers

    if region not in phonenumbers.SUPPORTED_REGIONS:
        raise Invalid(f'the region "{clip(region)}" is not a country\'s two capital letters, such as DE')


def built_in_tests(region: str) -> list[Test]:
    """The first that holds decides. `region` is the country of telephone numbers that name none."""
    with needing_libraries():
        import phonenumbers
        from stdnum import iban, luhn
        from stdnum.us import ssn

    def is_phone(value: str) -> bool:
        try:
            return bool(_WRITTEN_AS_PHONE.fullmatch(value)) and phonenumbers.is_valid_number(
                phonenumbers.parse(value, region)
            )
        except phonenumbers.NumberParseException:
            return False

    def is_card(value: str) -> bool:
        return bool(_CARD.fullmatch(digits := re.sub("[ -]", "", value)) and luhn.is_valid(digits))

    def is_id(check: Callable[[str], bool]) -> Callable[[str], bool]:
        return lambda value: len(value) >= _SHORTEST_ID and check(value)

    checks: list[tuple[Kind, Callable[[str], bool]]] = [
        (Kind.EMAIL, lambda value: bool(_EMAIL.fullmatch(value))),
        (Kind.IP_ADDRESS, _is_ip_address),
        (Kind.CREDENTIAL, lambda value: bool(_HASH.fullmatch(value))),
        (Kind.BANK_ACCOUNT, iban.is_valid),
        (Kind.CARD_NUMBER, is_card),
        (Kind.NATIONAL_ID, lambda value: bool(_SSN.fullmatch(value) and ssn.is_valid(value))),
        *((Kind.NATIONAL_ID, is_id(number_check(name))) for name in _NATIONAL_IDS.split()),
        (Kind.PHONE, is_phone),
    ]
    return [Test(kind, LABELS[kind], passes) for kind, passes in checks]


def _is_ip_address(value: str) -> bool:
    """PostgreSQL writes an `inet` with its mask."""
    try:
        address = ipaddress.ip_interface(value)
    except ValueError:
        return False
    return address.network.num_addresses == 1


def judge_values(values: Sequence[str], tests: Sequence[Test]) -> Finding | None:
    """A value counts once, however often it was sampled."""
    distinct = {text for value in values if (text := value.strip())}
    allowed_misses = int(len(distinct) * (1 - _SHARE) + 1e-9)
    for test in tests if len(distinct) >= _FEWEST else ():
        misses = 0
        for value in distinct:
            misses += not test.passes(value)
            if misses > allowed_misses:
                break
        else:
            share = 1 - misses / len(distinct)
            return Finding(
                test.kind, round(0.98 * share, 2), f"{share:.0%} of its sampled values look like {test.label}"
            )
    return None
