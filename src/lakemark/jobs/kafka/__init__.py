"""Kafka: the log goes out to DataHub's topics, and proposals come in."""

from collections.abc import Mapping

from lakemark.catalog.catalog import Catalog
from lakemark.jobs.runner import BackgroundLoop
from lakemark.model.errors import SetupError
from lakemark.store.store import Store


def kafka_jobs(store: Store, catalog: Catalog, hosts: str, options: Mapping[str, str]) -> list[BackgroundLoop]:
    """Settings are checked now. Brokers are not: one that is down must not keep the catalog from starting."""
    try:
        from confluent_kafka import KafkaException

        from lakemark.jobs.kafka.cluster import Cluster
        from lakemark.jobs.kafka.intake import Intake
        from lakemark.jobs.kafka.publisher import Publisher
    except ModuleNotFoundError as error:
        raise SetupError(f"--kafka needs {error.name}: install Lakemark with its kafka extra") from None
    cluster = Cluster(hosts, options)
    try:
        return [Publisher(store, catalog, cluster), Intake(store, catalog, cluster)]
    except KafkaException as error:
        raise SetupError(f"--kafka-option: {error.args[0].str()}") from None
    except (TypeError, ValueError) as error:
        # The options that Python's client takes for itself want objects, not text.
        raise SetupError(f"--kafka-option: {error}") from None
