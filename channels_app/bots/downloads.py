"""Fetches a file from one of QQ's links."""

import ipaddress
from collections.abc import Collection
from contextlib import suppress

import aiohttp
from django.utils.translation import gettext_noop
from yarl import URL

from channels_app.bots.adapter import PlatformError, Then, TooLargeToFetch
from chat import limits
from chat.diagnostics import joined

# Judged by name, since proxies such as Clash resolve every name to a private address.
TENCENT = (".qq.com", ".qq.com.cn", ".qpic.cn", ".gtimg.cn", ".myqcloud.com", ".ugcimg.cn")
MOST_REDIRECTS = 3


def is_allowed(url: URL, own_hosts: Collection[str]) -> bool:
    host = url.host or ""
    if url.scheme not in ("http", "https"):
        return False
    with suppress(ValueError):
        return host in own_hosts or ipaddress.ip_address(host).is_global
    return host in own_hosts or host.endswith(TENCENT)


async def download(
    session: aiohttp.ClientSession, address: str, own_hosts: Collection[str], is_media: bool
) -> bytes:
    """`own_hosts` are those of the bridge or the API, which may serve files themselves."""
    try:
        url = URL(address, encoded=address.isascii())
        for _hop in range(MOST_REDIRECTS + 1):
            if not is_allowed(url, own_hosts):
                raise PlatformError(
                    Then.GIVE_UP, joined(gettext_noop("The link is not QQ's."), url.host or "")
                )
            async with session.get(url, allow_redirects=False) as response:
                if "Location" not in response.headers or response.status // 100 != 3:
                    return await _content(response, is_media)
                url = url.join(URL(response.headers["Location"], encoded=True))
    except ValueError as error:
        raise PlatformError(
            Then.GIVE_UP, joined(gettext_noop("The link is malformed."), error)
        ) from None
    except (aiohttp.ClientError, TimeoutError) as error:
        raise PlatformError(Then.RETRY, f"{type(error).__name__} from {url.host}") from None
    raise PlatformError(Then.GIVE_UP, gettext_noop("The link redirects too many times."))


async def _content(response: aiohttp.ClientResponse, is_media: bool) -> bytes:
    if response.status != 200:
        then = Then.RETRY if response.status >= 500 else Then.GIVE_UP
        raise PlatformError(then, f"HTTP {response.status} from {response.url.host}")
    if (response.content_length or 0) > limits.ATTACHMENT_BYTES:
        raise TooLargeToFetch
    content = bytearray()
    async for chunk in response.content.iter_any():
        content += chunk
        if len(content) > limits.ATTACHMENT_BYTES:
            raise TooLargeToFetch
    if is_media and content.startswith(b"{"):  # An expired link answers 200, with JSON.
        raise PlatformError(Then.GIVE_UP, f"Not a file: {content[:200].decode(errors='replace')}")
    return bytes(content)
