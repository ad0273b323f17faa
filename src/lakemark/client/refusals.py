"""From a reply that is no success to one of our errors."""

from typing import TYPE_CHECKING

from lakemark import errors
from lakemark.client.credentials import HOW_TO_LOG_IN

if TYPE_CHECKING:
    from httpx import Response

_BY_STATUS: dict[int, type[errors.LakemarkError]] = {
    403: errors.Forbidden,
    404: errors.NotFound,
    409: errors.Conflict,
    410: errors.Expired,
    412: errors.PreconditionFailed,
    413: errors.TooLarge,
}


def refusal(response: "Response", where: str) -> errors.LakemarkError:
    status, detail = response.status_code, _detail(response)
    if status == 401:
        cause = (detail or "the credentials were refused") if "authorization" in response.request.headers else ""
        return errors.Unauthenticated(f"{cause or f'{where} needs a login'}; {HOW_TO_LOG_IN}")
    if detail is None:
        return errors.Unavailable(f"{where} answered {status}, and not as Lakemark does")
    if status == 429:
        seconds = response.headers.get("retry-after", "")
        return errors.Overloaded(detail, int(seconds) if seconds.isdecimal() else 1)
    return _BY_STATUS.get(status, errors.Unavailable if status > 429 else errors.Invalid)(detail)


def _detail(response: "Response") -> str | None:
    try:
        body = response.json() if response.is_error else None
    except ValueError:
        return None
    match body:
        case {"detail": str(detail)} if response.headers.get("content-type", "").startswith("application/problem+json"):
            return detail
        # Truedat's routes have an envelope of their own.
        case {"errors": {"detail": str(detail)}}:
            return detail
        case {"errors": dict(by_field)}:
            return "; ".join(f"{name}: {causes}" for name, causes in by_field.items())
    return None
