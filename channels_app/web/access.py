"""Decides whose a browser's socket is, by the same rules as a page's request."""

from importlib import import_module
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.models import User
from django.core.exceptions import DisallowedHost
from django.http import HttpRequest
from django.utils import timezone

from chat.models import quick

LOGIN = """
    SELECT s.session_data, u.password, u.is_active FROM django_session s, auth_user u
    WHERE s.session_key = %s AND u.id = %s AND s.expire_date > %s
"""


def is_own_origin(request: HttpRequest) -> bool:
    """Channels' validator ignores the port, which would let in any other site on this host."""
    origin = request.headers.get("Origin", "")
    try:
        is_same = urlsplit(origin).netloc == request.get_host()
    except (DisallowedHost, ValueError):
        return False
    return is_same or origin in settings.CSRF_TRUSTED_ORIGINS


def user_of(request: HttpRequest) -> User | None:
    """Read afresh, to notice a logout, a changed password or a closed account."""
    store = import_module(settings.SESSION_ENGINE).SessionStore
    request.session = store(request.COOKIES.get(settings.SESSION_COOKIE_NAME))
    user = auth.get_user(request)
    return user if isinstance(user, User) else None


def login_stamp(request: HttpRequest, user: int | None) -> object:
    """While this stays the same, so does `user_of`, which costs ten times as much."""
    key = request.COOKIES.get(settings.SESSION_COOKIE_NAME, "")
    return quick.select(LOGIN, key, user, timezone.now())
