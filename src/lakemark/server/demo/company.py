"""An invented bicycle shop: its database, a topic, a warehouse and dashboards.

A column is `name type`, then after `--` its description, and after `<-` the columns that it is made from. A `!`
marks a key, and a word in brackets names the transformation.
"""

from typing import NamedTuple


class DemoTable(NamedTuple):
    # The system, the containers, and its own name.
    path: str
    type: str
    owner: str
    description: str
    columns: str
    # The job that writes it.
    job: str | None = None
    sql: str | None = None


# By name: the platform, and a description.
SYSTEMS = {
    "shop": ("postgres", "The web shop's own database."),
    "events": ("kafka", "What visitors do on the site, as it happens."),
    "warehouse": ("snowflake", "Cleaned and modelled for analysis. Rebuilt every night."),
    "reports": ("superset", "Dashboards for the whole company."),
    "pipelines": ("airflow", "The jobs that fill the warehouse."),
}
SCHEMAS = {
    "shop.public": "Live tables. Query the warehouse instead, unless you need this minute's data.",
    "warehouse.staging": "One cleaned copy of each source table.",
    "warehouse.marts": "The tables that reports should be built on.",
}
TEAMS = {"shop": "Shop team", "platform": "Data platform", "finance": "Finance", "growth": "Growth"}
TAGS = {
    "pii": "Identifies a person. It follows the data downstream.",
    "production": "Serves customers. Take care with heavy queries.",
    "certified": "Checked by its owners, and safe to report from.",
}
TERMS = {
    "Net revenue": "Order totals less refunds, without tax, in euros. Counted on the day of the order.",
    "Lifetime value": "The net revenue of all of a customer's orders so far.",
    "Conversion rate": "The share of sessions that end in an order.",
}
TABLES = (
    DemoTable(
        "shop.public.customers", "Table", "shop", "Everyone who has opened an account.",
        """!id bigint -- Never reused
        email text -- Where receipts go; confirmed at sign-up
        full_name text -- As typed at checkout
        phone text -- For the courier, if given
        country char(2) -- ISO 3166 code
        fax text
        created_at timestamptz -- When the account was opened""",
    ),
    DemoTable(
        "shop.public.orders", "Table", "shop", "One row for each order, from the moment it is paid.",
        """!id bigint
        customer_id bigint -- Who placed it
        status text -- paid, shipped, delivered or returned
        total integer -- With tax, in euros
        ship_address text -- Street, town and postcode
        placed_at timestamptz -- When payment cleared""",
    ),
    DemoTable(
        "shop.public.order_lines", "Table", "shop", "The products in each order.",
        """!order_id bigint
        !product_id bigint
        quantity integer
        unit_price numeric(10,2) -- At the time of the order""",
    ),
    DemoTable(
        "shop.public.products", "Table", "shop", "Bicycles, parts and clothing that are or were for sale.",
        """!id bigint
        name text
        category text -- road, gravel, city, parts or clothing
        list_price numeric(10,2) -- Today's price""",
    ),
    DemoTable(
        "shop.public.refunds", "Table", "shop", "Money paid back, in part or in full.",
        """!id bigint
        order_id bigint
        amount numeric(10,2) -- In euros
        reason text -- Chosen from a list by the customer""",
    ),
    DemoTable(
        "events.page_views", "Topic", "growth", "One message for each page that a visitor opens. Kept for seven days.",
        """session_id string -- Ends after 30 minutes of silence
        customer_id long -- Empty until the visitor logs in
        ip_address string
        path string
        viewed_at timestamp""",
    ),
    DemoTable(
        "warehouse.staging.stg_customers", "Table", "platform", "Customers, without test accounts.",
        """!customer_id number <- customers.id
        email varchar -- In lower case <- customers.email [lower]
        name varchar <- customers.full_name
        phone varchar <- customers.phone
        country varchar <- customers.country""",
        job="copy_customers",
    ),
    DemoTable(
        "warehouse.staging.stg_orders", "Table", "platform", "Orders, with their refunds taken off.",
        """!order_id number <- orders.id
        customer_id number <- orders.customer_id
        net_total number(12,2) -- Without tax and refunds <- orders.total refunds.amount
        order_date date <- orders.placed_at""",
        job="copy_orders",
    ),
    DemoTable(
        "warehouse.staging.stg_sessions", "Table", "platform", "Page views, gathered into sessions.",
        """!session_id varchar <- page_views.session_id
        customer_id number <- page_views.customer_id
        network varchar -- The address, without its last part <- page_views.ip_address [mask]
        pages number <- page_views.path [count]
        started_at timestamp <- page_views.viewed_at [min]""",
        job="build_sessions",
    ),
    DemoTable(
        "warehouse.marts.customer_360", "Table", "growth",
        "One row for each customer, with what they have bought and how often they visit.\n\n"
        "Use it for segments and campaigns. For money, use `daily_revenue`, which Finance checks.",
        """!customer_id number -- The shop's own id <- stg_customers.customer_id
        contact_email varchar -- For campaigns that the customer has agreed to <- stg_customers.email
        email_hash varchar -- For matching with advertisers <- stg_customers.email [mask]
        name varchar -- As typed at checkout <- stg_customers.name
        phone varchar -- For the courier, if given <- stg_customers.phone
        country varchar -- ISO 3166 code <- stg_customers.country
        orders number -- Returned ones too <- stg_orders.order_id [count]
        lifetime_value number(12,2) -- In euros <- stg_orders.net_total [sum]
        last_visit timestamp -- The start of the newest session <- stg_sessions.started_at [max]""",
    ),
    DemoTable(
        "warehouse.marts.daily_revenue", "View", "finance", "Net revenue by day. The figure that the board sees.",
        """!day date <- stg_orders.order_date
        orders number <- stg_orders.order_id [count]
        net_revenue number(14,2) -- In euros <- stg_orders.net_total [sum]""",
        sql="select order_date as day,\n       count(order_id) as orders,\n       sum(net_total) as net_revenue\n"
        "from staging.stg_orders\ngroup by order_date",
    ),
    DemoTable(
        "warehouse.marts.product_sales", "Table", "finance", "Units and takings for each product.",
        """!product varchar <- products.name
        category varchar <- products.category
        units number <- order_lines.quantity [sum]
        takings number(14,2) <- order_lines.quantity order_lines.unit_price [sum]""",
    ),
    DemoTable(
        "warehouse.marts.newsletter_audience", "View", "growth", "Sent to the mailing service every Monday.",
        """address varchar <- customer_360.contact_email
        greeting varchar <- customer_360.name""",
        sql="select contact_email as address, name as greeting\nfrom marts.customer_360\nwhere orders > 0",
    ),
)  # fmt: skip
# By title: the owner, a description, and its charts with the table that each reads.
DASHBOARDS = {
    "Weekly trading": (
        "finance",
        "Revenue and best sellers, for the Monday meeting.",
        {"Revenue by day": "daily_revenue", "Best sellers": "product_sales"},
    ),
    "Customer health": ("growth", "Who buys again, and where.", {"Value by country": "customer_360"}),
}
# By table: today's rows, and the queries of a working day.
SIZES = {
    "customers": (48_210, 14), "orders": (212_480, 22), "order_lines": (530_115, 9), "products": (1_260, 6),
    "refunds": (9_870, 4), "stg_customers": (47_902, 18), "stg_orders": (212_517, 35), "stg_sessions": (1_904_330, 11),
    "customer_360": (47_902, 84), "daily_revenue": (1_826, 140), "product_sales": (1_185, 46),
}  # fmt: skip
# By table and column: its nulls, its distinct values, and perhaps its least and greatest.
PROFILES: dict[str, dict[str, tuple[int, int] | tuple[int, int, str, str]]] = {
    "customers": {
        "id": (0, 48_210, "1", "48973"), "email": (0, 48_210), "full_name": (0, 45_866), "phone": (19_340, 28_702),
        "country": (0, 27, "AT", "SK"),
    },
    "stg_orders": {
        "order_id": (0, 212_480, "1", "212480"), "customer_id": (0, 41_377, "1", "48973"),
        "net_total": (0, 30_118, "0.00", "8403.36"), "order_date": (0, 1_826),
    },
    "customer_360": {
        "customer_id": (0, 47_902, "1", "48973"), "contact_email": (0, 47_902), "phone": (19_201, 28_540),
        "country": (0, 27, "AT", "SK"), "orders": (0, 61, "0", "94"), "lifetime_value": (0, 33_045, "0.00", "41250.80"),
    },
}  # fmt: skip
# By table, column and name: the nights on which it failed, counted back from the last, with the number of bad rows.
CHECKS: dict[tuple[str, str, str], dict[int, int]] = {
    ("stg_orders", "order_id", "order_id is unique"): {0: 37},
    ("stg_orders", "customer_id", "customer_id is not null"): {},
    ("stg_orders", "net_total", "net_total is at least 0"): {11: 2},
    ("stg_customers", "customer_id", "customer_id is unique"): {},
    ("customer_360", "customer_id", "customer_id is unique"): {},
    ("customer_360", "country", "country is an ISO 3166 code"): {6: 3, 7: 3},
    ("daily_revenue", "day", "day is unique"): {},
    ("product_sales", "units", "units is at least 0"): {},
}
# The job that failed once, and how many nights ago.
FAILED_RUN = ("copy_orders", 4)
# By table: a column, and the one that it refers to.
FOREIGN_KEYS = {
    "orders": {"customer_id": "customers.id"},
    "order_lines": {"order_id": "orders.id", "product_id": "products.id"},
    "refunds": {"order_id": "orders.id"},
}
# Its name, its owner, a description, and what it holds.
DATA_PRODUCT = ("Sales figures", "finance", "What was sold, and what it earned.", ("daily_revenue", "product_sales"))
