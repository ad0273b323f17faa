import random

import pytest
from stdnum import luhn

from lakemark.catalog.governance.personal_data.by_schema import ColumnFacts, judge_table
from lakemark.catalog.governance.personal_data.by_values import built_in_tests, judge_values

CASES = """
    student.name name | city.name - | dim_customers.Name name | teacher.tname name | product.full_name -
    orders.customer_name name | orders.product_name - | film.director name | film.director:number -
    person.firstname name | pets.first_name - | store.manager_name name | customer.company_name -
    users.email email | users.email_verified - | users.has_email - | users.emailpromotion:number - | users.email_hash -
    store.phone - | store.owner_phone phone | customer.store_phone - | personphone.phonenumber phone
    personphone.phonenumbertypeid:number - | address.addressline2 address | orders.ship_address address
    hotel.address - | customer.address_id:number - | devices.mac_address - | events.client_ip ip_address
    EMP.DOB:time birth_date | dogs.date_of_birth:time - | employee.nationalidnumber national_id
    payments.card_number card_number | payments.card_type - | payouts.iban bank_account
    password.passwordhash credential | users.password_changed_at:time - | t.名前 -
"""


@pytest.mark.parametrize("case", [one.strip() for line in CASES.strip().splitlines() for one in line.split("|")])
def test_a_column_is_judged_by_its_name_type_and_table(case):
    place, kind = case.split()
    table, column = place.split(".")
    found = judge_table(table, [ColumnFacts(*column.split(":"))])
    assert [finding.kind for _, finding in found] == ([] if kind == "-" else [kind])


def test_other_columns_show_that_a_table_is_of_people():
    columns = [ColumnFacts("name"), ColumnFacts("gender")]
    assert [len(list(judge_table("t1", some))) for some in (columns, columns[:1])] == [1, 0]


@pytest.mark.parametrize(
    ("description", "kinds"),
    [
        ("The buyer's e-mail address, in lower case", ["email"]),
        ("Name of the patient", ["name"]),
        ("Date of birth.", ["birth_date"]),
        ("Phone number of the store", []),
        ("Whether an email was sent", []),
        ("Name of the product", []),
    ],
)
def test_a_description_tells_what_a_name_does_not(description, kinds):
    assert [finding.kind for _, finding in judge_table("t", [ColumnFacts("c1", "text", description)])] == kinds


def checked(digits):
    return digits + luhn.calc_check_digit(digits)


@pytest.mark.parametrize(
    ("make", "kind"),
    [
        (lambda n: f"user{n}@example.org", "email"),
        (lambda n: checked(f"4{n % 10**14:014}"), "card_number"),
        (lambda n: f"4{n % 10**15:015}", None),
        (lambda n: checked(f"9{n % 10**14:014}"), None),
        (lambda n: f"+44 20 7946 0{n % 1000:03}", "phone"),
        (lambda n: f"(212) 555-01{n % 100:02}", "phone"),
        (lambda n: f"212555{n % 10**4:04}", None),
        (lambda n: f"20{n % 25:02}-0{n % 9 + 1}-1{n % 10}", None),
        (lambda n: f"192.0.2.{n % 250}/32", "ip_address"),
        (lambda n: f"{n % 500 + 100}-{n % 90 + 10}-{n % 9000 + 1000}", "national_id"),
        (lambda n: str(n % 10**9), None),
        (lambda n: str(n % 300), None),
        (lambda n: f"user{n % 2}@example.org", None),
    ],
)
def test_sampled_values_are_judged_by_their_form_and_check_digits(make, kind):
    rng = random.Random(1)
    found = judge_values([make(rng.getrandbits(64)) for _ in range(200)], built_in_tests("US"))
    assert (found and found.kind) == kind
