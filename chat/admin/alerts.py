"""Who is alerted, and the incidents that they were told of."""

from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from chat import vault
from chat.admin.base import RecordAdmin, TestableAdmin, badge, link
from chat.alerts import sending
from chat.forms import SecretField
from chat.models import Alert, AlertRecipient, Incident
from chat.models.validators import validate_address
from chat.turns import outgoing

Kind = AlertRecipient.Kind


class RecipientForm(forms.ModelForm):
    url = SecretField(
        label=_("Webhook address"),
        validators=[validate_address],
        help_text=_("Stored encrypted and never shown again. Leave it empty to keep it."),
    )

    def clean(self) -> dict[str, Any]:
        data, recipient = self.cleaned_data, self.instance
        if data.get("url"):
            recipient.sealed_url = vault.seal(data["url"])
        needed = data.get("kind") if data.get("kind") in (Kind.CHAT, Kind.EMAIL) else "url"
        has_it = recipient.sealed_url if needed == "url" else data.get(str(needed))
        if not has_it and needed not in self.errors:
            self.add_error(needed, self.fields["name"].error_messages["required"])
        return data | ({} if needed == Kind.CHAT else {"chat": None})


@admin.register(AlertRecipient)
class RecipientAdmin(TestableAdmin):
    form = RecipientForm
    list_display = ["name", "kind", "enabled"]
    autocomplete_fields = ["chat"]

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        secret = ["url"] * (obj is None or self.has_change_permission(request, obj))
        return ["name", "enabled", "kind", "chat", "email", *secret]

    def test(self, obj: AlertRecipient) -> tuple[bool, str]:
        text = gettext("This is a test of nbot's alerts.")
        if obj.chat:
            outgoing.send_to(obj.chat, text)
            return True, gettext("A test message is queued. Look in the chat.")
        try:
            sending.send(obj, text, "", {"incident": None, "state": "test"})
        except sending.Unsent as failure:
            return False, gettext("It could not be sent: %(cause)s") % {"cause": failure}
        return True, gettext("A test message was sent.")


class AlertInline(admin.TabularInline):
    model = Alert
    fields = ["recipient", "is_recovery", "status", "attempts", "error"]


@admin.register(Incident)
class IncidentAdmin(RecordAdmin):
    list_display = ["text", "state", "opened_at", "ended_at", "remedy"]
    fields = ["text", "opened_at", "ended_at", "remedy"]
    inlines = [AlertInline]
    sortable_by = ()

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).exclude(announced_at=None)

    @admin.display(description=_("state"))
    def state(self, incident: Incident) -> str:
        return badge("done", _("Over")) if incident.ended_at else badge("failing", _("Going on"))

    @admin.display(description=_("what to do"))
    def remedy(self, incident: Incident) -> str:
        return link(incident.path, _("Open its page"))
