from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Settings:
    data: Path = Path("lakemark-data")
    host: str = "127.0.0.1"
    port: int = 8090
    # May hold a password.
    database: str | None = field(default=None, repr=False)
    # The URL of an OpenSearch, to use instead of the embedded index. May hold a password.
    search: str | None = field(default=None, repr=False)
    registry: tuple[Path, ...] = ()
    search_wait: float = 10.0
    # By default, in the data folder.
    key_file: Path | None = None
    secret_key: str | None = field(default=None, repr=False)
    kafka: str | None = None
    # librdkafka's settings, as name=value. May hold a password.
    kafka_options: tuple[str, ...] = field(default=(), repr=False)
    webhook_allow: tuple[str, ...] = ()
    # Where the files that may be crawled are.
    crawl_folders: tuple[Path, ...] = ()
    # If any, the only hosts and networks that crawls may connect to.
    crawl_allow: tuple[str, ...] = ()
    # By kind, the age at which runs and points expire, in milliseconds.
    retention: Mapping[str, int] = field(default_factory=dict)
    # Whether it stands for the jobs that have one leader at a time.
    lead: bool = True
    demo: bool = False
    auth: bool = False
    admin_token: str | None = field(default=None, repr=False)
    oidc_issuer: str | None = None
    oidc_audience: str | None = None
    oidc_jwks: str | None = None
    oidc_user_claim: str = "sub"
    oidc_groups_claim: str = "groups"
    oidc_client_id: str | None = None
    oidc_client_secret: str | None = field(default=None, repr=False)
    oidc_client_secret_file: Path | None = None
    oidc_scopes: str = "openid profile email"
    # Where browsers reach the web app.
    public_url: str | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None
    # Whether X-Forwarded-For and X-Forwarded-Proto can be believed.
    behind_proxy: bool = False
