"""Sending through Apprise. No error here quotes more of a URL than its host, as the rest holds secrets."""

import logging
import re
import smtplib
import ssl
import sys
import threading
from functools import cache
from typing import TYPE_CHECKING, Any

from lakemark.catalog.access.allow_list import AllowList, is_host
from lakemark.catalog.notifications.plain_text import Text
from lakemark.model import limits
from lakemark.model.errors import Invalid, Unavailable
from lakemark.store.channels import ChannelKind

if TYPE_CHECKING:
    from apprise import NotifyBase

_URL_CHARS = 4_096
_MAIL = ("mailto", "mailtos")
# These reach only their makers' own servers.
_HOSTED = ("slack", "discord", "gchat", "tgram")
# These reach only the host in the URL. Apprise has many more, some of which run programs or write to devices.
_SELF_HOSTED = ("mmost", "mmosts", "rocket", "rockets", "workflow", "workflows", "json", "jsons")
# They would read files, connect elsewhere, copy a person's mail to others, or turn text into markup.
_REFUSED_OPTIONS = ("template", "pgp", "pgppub", "pgpprv", "wkd", "cc", "bcc", "redirect", "format", "emojis")


class Refused(Unavailable):
    """The server works, and will not take this one message."""


class _Causes(logging.Filter):
    """Apprise only logs why it failed, in words that can quote the URL.

    This lets none of that through to a log, and keeps the cause in words of our own.
    """

    def __init__(self) -> None:
        super().__init__()
        self.of_thread = threading.local()

    def filter(self, record: logging.LogRecord) -> bool:
        if isinstance(error := sys.exception(), OSError):
            self.of_thread.fault = _fault(error)
        elif record.levelno >= logging.WARNING and (status := re.search(r"error=(\d{3})\b", record.getMessage())):
            self.of_thread.fault = (Refused if status[1] in ("400", "413") else Unavailable), f"answered {status[1]}"
        return False


def _fault(error: OSError) -> tuple[type[Unavailable], str]:
    match error:
        case smtplib.SMTPRecipientsRefused():
            return Refused, f"refused a recipient with {min(code for code, _ in error.recipients.values())}"
        case smtplib.SMTPDataError():
            return Refused, f"refused a message with {error.smtp_code}"
        case smtplib.SMTPAuthenticationError():
            return Unavailable, "refused the name or the password"
        case smtplib.SMTPResponseException():
            return Unavailable, f"answered {error.smtp_code}"
        case smtplib.SMTPNotSupportedError():
            return Unavailable, "does not offer the encryption or the login that the URL asks for"
        case ssl.SSLError():
            return Unavailable, "has a certificate or an encryption that is not accepted"
    return Unavailable, "cannot be connected to, or did not answer in time"


@cache
def _causes() -> _Causes:
    logger, causes = logging.getLogger("apprise"), _Causes()
    logger.setLevel(logging.DEBUG)
    logger.addFilter(causes)
    # Its warning about a malformed reply has the whole URL.
    logging.getLogger("urllib3.connection").addFilter(lambda _: not hasattr(causes.of_thread, "fault"))
    return causes


class Target:
    """Every method may block."""

    def __init__(self, url: str) -> None:
        if len(url) > _URL_CHARS or not url.isprintable():
            raise Invalid(f"url must have at most {_URL_CHARS:,} characters, on one line")
        self._settings = _parsed(url)
        self._scheme: str = self._settings["schema"]
        self.kind: ChannelKind = "mail" if self._scheme in _MAIL else "chat"
        if self._scheme not in (*_MAIL, *_HOSTED, *_SELF_HOSTED):
            raise Invalid(f"url must start with one of {', '.join(f'{s}://' for s in _MAIL + _HOSTED + _SELF_HOSTED)}")
        if refused := [name for name in _REFUSED_OPTIONS if name in self._settings.get("qsd", ())]:
            raise Invalid(f"url cannot have the option {refused[0]}")
        if self.kind == "mail" and self._settings["targets"]:
            raise Invalid("url cannot name recipients, as each mail goes to one person's own address")
        service = self._service(None)
        host = getattr(service, "smtp_host", service.host) or ""
        self._host = None if self._scheme in _HOSTED else host.lower().strip("[]")
        if self._host is not None and not is_host(self._host):
            raise Invalid("url has a malformed host")

    def __str__(self) -> str:
        return f"{self._scheme}://{self._host or ''}"

    def check(self, guard: AllowList) -> None:
        if self._host is not None:
            guard.require_every_address(self._host)

    def send(self, guard: AllowList, text: Text, address: str | None) -> None:
        """Returns if the server took it."""
        from apprise import NotifyFormat, NotifyType

        self.check(guard)
        causes = _causes().of_thread
        causes.fault = Unavailable, "did not take the message"
        service = self._service(address)
        if not service.notify(
            body=text.body, title=text.title, notify_type=NotifyType.WARNING, body_format=NotifyFormat.TEXT
        ):
            error, words = causes.fault
            raise error(f"{self._host or self._scheme} {words}")

    def _service(self, address: str | None) -> "NotifyBase":
        from apprise import Apprise, AppriseAsset

        # With no images, as a chat service would fetch them from Apprise's makers.
        asset = AppriseAsset(app_id="Lakemark", app_desc="Lakemark", app_url="", image_url_mask="", image_url_logo="")
        fixed = {"redirect": False, "cto": limits.CONNECT_SECONDS, "rto": limits.CONNECT_SECONDS}
        service = Apprise.instantiate({**self._settings, **fixed}, asset)
        if service is None:
            hint = "; mail needs a sender, such as ?from=lakemark@example.com" if self.kind == "mail" else ""
            raise Invalid(f"url lacks something that Apprise needs for {self._scheme}://{hint}")
        if address is not None:
            # Set as it is: Apprise's parser would take a part of an unusual address for the whole.
            service.targets = [(False, address)]  # type: ignore[attr-defined]
        return service


def _parsed(url: str) -> dict[str, Any]:
    _causes()
    try:
        from apprise.plugins import url_to_dict
    except ImportError:
        raise Invalid("mail and chat need Apprise on the server: pip install 'lakemark[notify]'") from None
    try:
        settings: dict[str, Any] | None = url_to_dict(url)  # type: ignore[no-untyped-call]
    except Exception:
        # Each service has a parser of its own, whose errors can quote the URL.
        settings = None
    if not settings:
        raise Invalid("url is not one that Apprise can read")
    return settings
