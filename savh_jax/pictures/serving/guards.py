"""Which requests are answered, and what a browser may do with the answers."""

import ipaddress
from collections.abc import Collection
from urllib.parse import urlsplit

from fastapi import HTTPException, Request

__all__ = ["HEADERS", "check_sender", "host_name", "read_body"]

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob:; base-uri 'none'; form-action 'self'; "
        "frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "private, no-cache",
}
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_EVERY_ADDRESS = {"0.0.0.0", "::"}


def host_name(host: str) -> str:
    """The name or address in `host`, without its port. Empty if it is not a host."""
    if _is_address(host):
        return str(ipaddress.ip_address(host))
    try:
        parts = urlsplit(f"//{host}")
        _ = parts.port  # raises unless it is a number
    except ValueError:
        return ""
    return (parts.hostname or "") if parts.netloc == host and "@" not in host else ""


def check_sender(request: Request, hosts: Collection[str]) -> None:
    """Refuse what another site's page makes a visitor's browser ask.

    Such a site can point its own name at this machine, and is then known by the Host header alone.
    It cannot do so with a bare address, so a server that listens on every address allows them all.
    """
    name = host_name(request.headers.get("host", ""))
    is_own_address = _is_address(name) and not _EVERY_ADDRESS.isdisjoint(hosts)
    if not (name in _LOOPBACK or name in hosts or is_own_address):
        raise HTTPException(
            400, f"this server does not answer to the host {name[:200]!r}; see --allow-host"
        )
    is_foreign = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
    is_link = request.method == "GET" and request.headers.get("sec-fetch-dest") == "document"
    if is_foreign and not is_link:
        raise HTTPException(403, "this server does not answer the pages of other sites")


async def read_body(request: Request, limit: int) -> bytes:
    """Read an upload, and stop as soon as it is known to have over `limit` bytes."""
    too_large = HTTPException(413, f"the upload is over the limit of {limit / 1e6:g} MB")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise too_large
    return bytes(body)


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
