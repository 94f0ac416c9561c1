"""Django's Redis cache, for the API's rate limit. While Redis is away, it holds nothing."""

from contextlib import suppress
from typing import Any

from django.core.cache.backends.redis import RedisCache, RedisCacheClient
from redis import RedisError

_pools: dict[int, Any] = {}


class ForgivingClient(RedisCacheClient):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._pools = _pools  # Under ASGI, Django makes a client for each request.

    def get(self, key: Any, default: Any) -> Any:
        with suppress(RedisError):
            return super().get(key, default)
        return default

    def add(self, key: Any, value: Any, timeout: Any) -> bool:
        with suppress(RedisError):
            return super().add(key, value, timeout)
        return True

    def incr(self, key: Any, delta: int) -> Any:
        try:
            return super().incr(key, delta)
        except RedisError:
            raise ValueError(f"{key} cannot be read.") from None


class ForgivingCache(RedisCache):
    def __init__(self, server: str, params: dict[str, Any]) -> None:
        super().__init__(server, params)
        self._class = ForgivingClient
