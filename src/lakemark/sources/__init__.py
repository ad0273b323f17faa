"""Reading the sources that are crawled. Drivers and sqlglot are slow to load, so only a crawl imports them."""
