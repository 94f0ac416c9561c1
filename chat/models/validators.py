from typing import Any
from urllib.parse import urlsplit

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.utils.translation import gettext_lazy as _

OWN_REQUEST_FIELDS = {"model", "messages", "stream", "tools"}


def validate_address(value: str) -> None:
    """Unlike Django's validator, this allows a bare host name such as a container's."""
    try:
        url = urlsplit(value)
        valid = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        valid = False
    if not valid or any(character.isspace() for character in value):
        raise ValidationError(_("Enter an address that starts with http:// or https://."))


def validate_base_url(value: str) -> None:
    validate_address(value)
    url = urlsplit(value)
    if url.username or url.password or url.query or url.fragment:
        raise ValidationError(_("Leave passwords and parameters out of the address."))


def validate_key(value: str) -> None:
    if not (value.isascii() and value.isprintable()) or " " in value:
        raise ValidationError(_("A key has no spaces or non-Latin characters. Copy it again."))


def validate_extra_request(value: Any) -> None:
    if not isinstance(value, dict):
        raise ValidationError(_('Enter a JSON object, such as {"seed": 1}.'))
    if taken := OWN_REQUEST_FIELDS & value.keys():
        raise ValidationError(
            _("nbot sets these itself: %(names)s."), params={"names": ", ".join(sorted(taken))}
        )


def between(least: float, most: float) -> list[Any]:
    return [MinValueValidator(least), MaxValueValidator(most)]
