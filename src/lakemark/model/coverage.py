"""The words for how well tables are looked after."""

# A search field that the index lacks.
COVERAGE = "coverage"
ALL, NO_SYSTEM, NO_DOMAIN = "all", "no_system", "no_domain"
# By measure, its states. Each table is in exactly one of them. A third state says that there is nothing to judge by.
MEASURES = {
    "described": ("described", "undescribed"),
    "owned": ("owned", "unowned"),
    "checked": ("checked", "unchecked"),
    "classified": ("classified", "unclassified"),
    "stale": ("stale", "fresh", "no_update_data"),
    "unused": ("unused", "used", "no_usage_data"),
}
MEASURE_OF = {state: measure for measure, states in MEASURES.items() for state in states}
COVERAGE_VALUES = (ALL, NO_SYSTEM, NO_DOMAIN, *MEASURE_OF)
