"""Commands that run or maintain a catalog. The server is imported late, so that the others start quickly."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from rich.console import Console

from lakemark.cli.client import DEFAULT_URL, AsJson, Url, connect
from lakemark.cli.output import counted, print_json, say
from lakemark.model.errors import Invalid
from lakemark.model.retention import parse_ages
from lakemark.server import logs
from lakemark.server.settings import Settings


def _option(name: str, text: str, **options: Any) -> Any:
    return typer.Option(f"--{name}", envvar=f"LAKEMARK_{name.upper().replace('-', '_')}", help=text, **options)


Data = Annotated[Path, _option("data", "The folder for the SQLite database and the search index.")]
Database = Annotated[str | None, _option("database", "A postgresql:// URL, to use instead of SQLite.")]
Search = Annotated[str | None, _option("search", "An OpenSearch URL, to use instead of the embedded index.")]
Registries = Annotated[list[Path] | None, _option("registry", "A file of your own entity types and aspects.")]
Kafka = Annotated[str | None, _option("kafka", "Brokers to publish changes to, and to take proposals from.")]
KafkaOptions = Annotated[list[str] | None, _option("kafka-option", "A librdkafka setting, as name=value.")]
WebhookAllow = Annotated[
    list[str] | None, _option("webhook-allow", "A private host or network that webhooks, mail and chat may reach.")
]
CrawlFolders = Annotated[
    list[Path] | None,
    _option("crawl-folder", "A folder whose files may be crawled.", exists=True, file_okay=False),
]
CrawlAllow = Annotated[
    list[str] | None, _option("crawl-allow", "A host or network that may be crawled. Without any, all may be.")
]
Retention = Annotated[
    list[str] | None, _option("retention", "When runs and timeseries expire: 90d for all, or usage=1y for one kind.")
]
KeyFile = Annotated[Path | None, _option("key-file", "The keys that seal secrets; by default in --data.")]
LogLevel = Annotated[Literal["debug", "info", "warning", "error"], _option("log-level", "debug logs every request.")]
LogFormat = Annotated[Literal["auto", "json", "text"], _option("log-format", "auto is text on a terminal.")]


def _settings(
    data: Path,
    database: str | None,
    search: str | None,
    registry: list[Path] | None,
    key_file: Path | None,
    kafka: str | None,
    kafka_options: list[str] | None,
    webhook_allow: list[str] | None,
    retention: list[str] | None,
) -> Settings:
    try:
        ages = parse_ages(retention or ())
    except Invalid as error:
        raise typer.BadParameter(str(error), param_hint="--retention") from None
    return Settings(
        data,
        database=database or None,
        search=search or None,
        registry=tuple(registry or ()),
        key_file=key_file,
        # It has no flag, as other users can read a process's arguments.
        secret_key=os.environ.get("LAKEMARK_SECRET_KEY"),
        kafka=kafka or None,
        kafka_options=tuple(kafka_options or ()),
        webhook_allow=tuple(webhook_allow or ()),
        retention=ages,
    )


def serve(
    data: Data = Settings.data,
    host: Annotated[str, _option("host", "The address to listen on; any but loopback needs --auth.")] = Settings.host,
    port: Annotated[int, _option("port", "One port serves every protocol.", min=1, max=65535)] = Settings.port,
    database: Database = None,
    search: Search = None,
    registry: Registries = None,
    search_wait: Annotated[
        float, _option("search-wait", "Seconds that a search waits for the index to catch up.", min=0.01)
    ] = Settings.search_wait,
    key_file: KeyFile = None,
    kafka: Kafka = None,
    kafka_option: KafkaOptions = None,
    webhook_allow: WebhookAllow = None,
    crawl_folder: CrawlFolders = None,
    crawl_allow: CrawlAllow = None,
    retention: Retention = None,
    no_lead: Annotated[bool, _option("no-lead", "Leave indexing, loads, crawls and publishing to workers.")] = False,
    demo: Annotated[bool, _option("demo", "Fill an empty catalog with a small invented company.")] = False,
    auth: Annotated[bool, _option("auth", "Require logins, and enforce grants.")] = False,
    oidc_issuer: Annotated[str | None, _option("oidc-issuer", "An identity provider: the `iss` of its tokens.")] = None,
    oidc_audience: Annotated[str | None, _option("oidc-audience", "The `aud` of JWTs to take as tokens.")] = None,
    oidc_jwks: Annotated[str | None, _option("oidc-jwks", "Its keys' URL; by default, discovered.")] = None,
    oidc_user_claim: Annotated[str, _option("oidc-user-claim", "The claim with the user's name.")] = "sub",
    oidc_groups_claim: Annotated[str, _option("oidc-groups-claim", "The claim with the user's groups.")] = "groups",
    oidc_client_id: Annotated[str | None, _option("oidc-client-id", "Turns on single sign-on, as this client.")] = None,
    oidc_client_secret_file: Annotated[
        Path | None, _option("oidc-client-secret-file", "Has the client's secret; or set LAKEMARK_OIDC_CLIENT_SECRET.")
    ] = None,
    oidc_scopes: Annotated[str, _option("oidc-scopes", "What single sign-on asks for.")] = Settings.oidc_scopes,
    public_url: Annotated[str | None, _option("public-url", "Where single sign-on sends browsers back to.")] = None,
    tls_cert: Annotated[Path | None, _option("tls-cert", "A PEM certificate chain, to serve HTTPS.")] = None,
    tls_key: Annotated[Path | None, _option("tls-key", "The certificate's PEM key.")] = None,
    behind_proxy: Annotated[bool, _option("behind-proxy", "Believe X-Forwarded-For and X-Forwarded-Proto.")] = False,
    log_level: LogLevel = "info",
    log_format: LogFormat = "auto",
) -> None:
    """Serve the catalog."""
    from lakemark.server import processes

    logs.configure(log_level, log_format)
    shared = _settings(data, database, search, registry, key_file, kafka, kafka_option, webhook_allow, retention)
    settings = replace(
        shared,
        host=host,
        port=port,
        search_wait=search_wait,
        crawl_folders=tuple(crawl_folder or ()),
        crawl_allow=tuple(crawl_allow or ()),
        lead=not no_lead,
        demo=demo,
        auth=auth,
        admin_token=os.environ.get("LAKEMARK_ADMIN_TOKEN") or None,
        oidc_issuer=oidc_issuer,
        oidc_audience=oidc_audience,
        oidc_jwks=oidc_jwks,
        oidc_user_claim=oidc_user_claim,
        oidc_groups_claim=oidc_groups_claim,
        oidc_client_id=oidc_client_id,
        oidc_client_secret=os.environ.get("LAKEMARK_OIDC_CLIENT_SECRET") or None,
        oidc_client_secret_file=oidc_client_secret_file,
        oidc_scopes=oidc_scopes,
        public_url=public_url,
        tls_cert=tls_cert,
        tls_key=tls_key,
        behind_proxy=behind_proxy,
    )
    processes.serve(settings)


def worker(
    data: Data = Settings.data,
    database: Database = None,
    search: Search = None,
    registry: Registries = None,
    key_file: KeyFile = None,
    kafka: Kafka = None,
    kafka_option: KafkaOptions = None,
    webhook_allow: WebhookAllow = None,
    crawl_folder: CrawlFolders = None,
    crawl_allow: CrawlAllow = None,
    retention: Retention = None,
    log_level: LogLevel = "info",
    log_format: LogFormat = "auto",
) -> None:
    """Run background jobs without serving. It can index only with --search: an embedded index stays with its server."""
    from lakemark.server import processes

    logs.configure(log_level, log_format)
    shared = _settings(data, database, search, registry, key_file, kafka, kafka_option, webhook_allow, retention)
    processes.work(replace(shared, crawl_folders=tuple(crawl_folder or ()), crawl_allow=tuple(crawl_allow or ())))


def reindex(url: Url = DEFAULT_URL, as_json: AsJson = False) -> None:
    """Rebuild the search index, while the server keeps answering."""
    with Console(stderr=True).status("Rebuilding the search index"):
        result = connect(url).api.post("/v1/reindex")
    if as_json:
        print_json(result)
    else:
        say(f"Rebuilt the search index: {counted(result['documents'], 'document')}.")


def rotate_key(url: Url = DEFAULT_URL, as_json: AsJson = False) -> None:
    """Seal every secret with a new key."""
    result = connect(url).api.post("/v1/secrets/rotate")
    if as_json:
        print_json(result)
    else:
        say(f"Sealed {counted(result['secrets'], 'secret')} with the key {result['key']}.")
