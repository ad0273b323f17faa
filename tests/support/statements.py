"""Writing as a named source."""


def say(site, source, *writes, curated=False, **batch):
    """A write is (urn, aspect, value), and a value of None withdraws the statement."""
    items = [
        {"urn": urn, "aspect": aspect, "source": source, "curated": curated}
        | ({"op": "delete"} if value is None else {"value": value})
        for urn, aspect, value in writes
    ]
    return site.write(*items, ingestion=True, **batch)
