"""The words that tell what a table or a column is about, and reading a name as such words."""

from functools import lru_cache

from lakemark.search.analysis import words


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


PEOPLE = _set(
    """person people individual human man woman child kid baby adult citizen resident inhabitant immigrant parent
    mother father spouse husband wife sibling guardian dependent relative kin friend follower contact user member
    subscriber profile visitor guest attendee participant contestant competitor candidate applicant respondent voter
    donor volunteer recipient sender reviewer commenter winner loser nominee laureate customer client buyer shopper
    purchaser payer payee lead prospect patron borrower debtor investor shareholder cardholder holder policyholder
    claimant beneficiary insured owner tenant renter landlord occupant passenger traveler traveller tourist rider
    employee staff personnel worker colleague manager supervisor boss chief head director executive officer ceo cfo
    cto chairman chair president founder entrepreneur leader administrator admin secretary assistant clerk cashier
    waiter chef cook baker barista agent broker representative rep salesperson salesman consultant advisor adviser
    analyst accountant auditor banker recruiter intern trainee contractor freelancer engineer developer programmer
    designer architect technician mechanic electrician plumber driver courier pilot captain sailor astronaut crew
    attendant guard commander farmer miner student pupil learner graduate alumnus alumni teacher tutor instructor
    lecturer professor faculty dean principal mentor trainer scholar researcher scientist investigator inventor
    librarian patient doctor physician surgeon dentist nurse therapist pharmacist practitioner clinician caregiver
    author writer editor journalist reporter poet translator illustrator photographer artist painter sculptor actor
    actress cast performer singer musician composer conductor pianist songwriter dancer producer host presenter
    speaker celebrity player athlete coach referee umpire goalkeeper swimmer runner cyclist racer golfer boxer
    wrestler gymnast skater skier climber builder medalist champion politician senator governor mayor minister
    delegate ambassador diplomat monarch king queen judge lawyer attorney defendant plaintiff witness suspect victim
    offender prisoner inmate perpetrator soldier priest pastor assignee approver requester signer organizer"""
)
# An address or a telephone number of one of these is not a person's.
ORGANISATIONS = _set(
    """company firm business organization organisation corporation enterprise institution agency department division
    office branch store shop market mall outlet warehouse factory plant facility site venue building station airport
    airline port terminal hotel restaurant bar cafe cinema theater theatre museum library school college university
    campus hospital clinic pharmacy church club team stadium park attraction location supplier vendor manufacturer
    distributor publisher carrier shipper bank headquarter center centre property apartment room council ministry"""
)
# Nor is their birth, or their first name.
NOT_HUMAN = _set("animal pet dog cat horse cow bird fish livestock")
# At the end of a table's name, these leave it about what comes before them.
TABLE_SUFFIXES = _set(
    """info information detail data record list master main table tbl dim dimension history hist archive backup bak
    snapshot staging stg raw clean current latest all old new tmp temp copy view directory roster summary"""
)
SHORT_FORMS = {
    "addr": "address", "adr": "address", "acct": "account", "acc": "account", "cust": "customer", "emp": "employee",
    "stu": "student", "stud": "student", "usr": "user", "mgr": "manager", "prof": "professor", "dept": "department",
    "org": "organization", "nm": "name", "num": "number", "no": "number", "nbr": "number", "nr": "number",
    "dt": "date", "tel": "phone", "telephone": "phone", "pwd": "password", "passwd": "password", "licence": "license",
    "children": "child", "men": "man", "women": "woman",
}  # fmt: skip
# With the words above, those into which a name that has no separators is cut.
_PARTS = _set(
    """first last middle full given family maiden nick sur fore legal display preferred real name initial home work
    mobile cell phone fax mail email address street line city state country postal post zip code billing shipping
    delivery mailing bill ship birth date day year month of number id national social security tax passport license
    credit debit card account routing password pass hash salt secret token key access refresh api ip login remote
    primary secondary alternate emergency personal type sales gender marital status"""
)
_KNOWN = PEOPLE | ORGANISATIONS | NOT_HUMAN | TABLE_SUFFIXES | _PARTS
_LONGEST = 48


@lru_cache(maxsize=50_000)
def read_name(name: str) -> tuple[str, ...]:
    """`EmpHomeAddr_2` and `emphomeaddresses` are both employee, home, address."""
    return tuple(part for word in words(name[:500]) if (bare := word.strip("0123456789")) for part in _cut(bare))


def _plain(word: str) -> str:
    """In the singular, and written out."""
    forms = (word, word.removesuffix("s"), word.removesuffix("es"), word.removesuffix("ies") + "y")
    return next((SHORT_FORMS.get(form, form) for form in forms if form in _KNOWN or form in SHORT_FORMS), word)


@lru_cache(maxsize=50_000)
def _cut(word: str) -> tuple[str, ...]:
    """Into the fewest known words, if it is made of nothing else."""
    if (plain := _plain(word)) in _KNOWN or len(word) > _LONGEST:
        return (plain,)
    heads = ((_plain(word[:at]), _cut(word[at:])) for at in range(2, len(word) - 1) if _plain(word[:at]) in _KNOWN)
    return min(((head, *rest) for head, rest in heads if _KNOWN.issuperset(rest)), key=len, default=(word,))
