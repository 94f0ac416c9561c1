from typing import Any

from django import forms
from django.core.validators import RegexValidator
from django.utils.translation import gettext_lazy as _

from channels_app.bots.adapter import Platform
from channels_app.telegram.parts import parts_of
from chat.channel import Outgoing
from chat.chat_models import Json
from chat.forms import AddressField, ProxyField, SecretField
from chat.models import Bot


class Telegram(Platform):
    name = "telegram"
    label = "Telegram"
    adapter_path = "channels_app.telegram.adapter.TelegramAdapter"
    address_pattern = r"-?[0-9]{1,18}"
    shows_drafts = edits_previews = True
    required = ("token",)
    destinations = ("api_url", "proxy")
    variables = {"token": "TELEGRAM_BOT_TOKEN", "api_url": "TELEGRAM_API_URL"}

    def fields(self) -> dict[str, forms.Field]:
        shape = RegexValidator(
            r"\A\d+:[\w-]+\Z", _("A token looks like 123456:ABC-DEF. Copy all of it.")
        )
        return {
            "token": SecretField(
                label=_("Token"), help_text=_("From @BotFather."), validators=[shape]
            ),
            "mode": forms.ChoiceField(
                label=_("Receive by"),
                initial="polling",
                choices=[("polling", _("Long polling")), ("webhook", _("Webhook"))],
            ),
            "proxy": ProxyField(),
            "api_url": AddressField(
                label=_("API address"),
                initial="https://api.telegram.org",
                help_text=_("Change it only for a self-hosted Bot API server."),
            ),
        }

    def check(self, bot: Bot, values: Json) -> None:
        super().check(bot, values)
        self.refuse_twin(bot, "token", values["token"])

    def connection_settings(self, bot: Bot) -> Any:
        return self.settings_of(bot), bot.command_access, bot.language  # for the command menu

    def parts(self, bot: Bot, outgoing: Outgoing) -> list[Json]:
        return parts_of(outgoing)
