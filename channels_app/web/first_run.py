"""The one-time link that makes the operator's account, and the choice of a first model."""

import secrets
from typing import Any
from urllib.parse import urlsplit
from zoneinfo import available_timezones

from django import forms
from django.conf import settings
from django.contrib.auth import login
from django.contrib.auth.decorators import login_required
from django.contrib.auth.forms import UserCreationForm
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import Q
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.utils.crypto import constant_time_compare
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from channels_app.built_in import Web
from channels_app.service import warm_up
from chat import catalog
from chat.forms import SecretField
from chat.models import Assistant, LanguageModel, Provider, Site
from chat.models.access import digest_of
from chat.models.assistants import validate_base_url
from chat.providers.local import offers
from chat.providers.local.protocol import Local
from chat.providers.presets import PRESETS
from chat.providers.probe import probe
from chat.roles import OWNER, is_owner
from chat.startup import unused_name

REMOTE = "remote"


def has_operator() -> bool:
    return User.objects.filter(Q(is_superuser=True) | Q(groups__name=OWNER)).exists()


def issue_token() -> str | None:
    """A new token that replaces any earlier one, unless there is an operator already."""
    token = None if has_operator() else secrets.token_urlsafe(32)
    Site.objects.update(setup_token_hash=digest_of(token) if token else "")
    return token


def link(base_url: str, token: str) -> str:
    """A browser never sends the fragment, so the token reaches no log and no referrer."""
    return f"{base_url}/setup/#{token}"


class AccountForm(UserCreationForm):
    token = forms.CharField(widget=forms.HiddenInput, required=False)
    time_zone = forms.CharField(widget=forms.HiddenInput, required=False)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, label_suffix="", **kwargs)
        self.fields["username"].help_text = self.fields["password2"].help_text = ""
        self.fields["username"].widget.attrs["autocomplete"] = "username"
        self.fields["password1"].help_text = _("At least 8 characters, and not a common one.")

    def token_problem(self) -> str:
        if constant_time_compare(
            digest_of(self.data.get("token", "")), Site.load().setup_token_hash
        ):
            return ""
        return gettext("This link is out of date. Open the one that nbot printed when it started.")

    def clean_username(self) -> Any:
        """Without a good link, nobody learns which names are taken."""
        return "-" if self.token_problem() else super().clean_username()

    def clean(self) -> dict[str, Any]:
        if problem := self.token_problem():
            raise forms.ValidationError(problem)
        return super().clean() or {}


@never_cache
def account(request: HttpRequest) -> HttpResponse:
    if has_operator():
        return redirect("web:chat")
    form = AccountForm(request.POST or None)
    if not form.is_valid():
        return render(request, "web/setup_account.html", {"form": form})
    user = form.save(commit=False)
    user.is_staff = user.is_superuser = True
    with transaction.atomic():
        unspent = Site.objects.filter(setup_token_hash=digest_of(form.cleaned_data["token"]))
        if not unspent.update(setup_token_hash=""):  # Another browser was quicker.
            return redirect("web:chat")
        user.save()
        if (zone := form.cleaned_data["time_zone"]) in available_timezones():
            Site.objects.update(time_zone=zone)
            catalog.edited()
    login(request, user, "django.contrib.auth.backends.ModelBackend")
    return redirect("web:chat")


class RemoteModelForm(forms.Form):
    base_url = forms.CharField(
        label=_("Base URL"),
        max_length=500,
        validators=[validate_base_url],
        widget=forms.TextInput(
            {"placeholder": "https://api.deepseek.com", "inputmode": "url", "list": "presets"}
        ),
    )
    key = SecretField(label=_("Key"), help_text=_("Leave it empty if the server needs none."))
    name = forms.CharField(
        label=_("Model name"),
        max_length=300,
        widget=forms.TextInput({"placeholder": "deepseek-chat"}),
    )
    sees_images = forms.BooleanField(label=_("This model can see images"), required=False)

    def model(self) -> LanguageModel:
        data = self.cleaned_data
        name = unused_name(Provider, urlsplit(data["base_url"]).netloc[:90])
        provider = Provider(name=name, base_url=data["base_url"])
        provider.set_key(data["key"])
        return LanguageModel(provider=provider, name=data["name"], sees_images=data["sees_images"])


@never_cache
@login_required
def model(request: HttpRequest) -> HttpResponse:
    _require_operator(request)
    on_offer = offers.OFFERS if offers.is_installed() else {}
    choice = request.POST.get("choice", next(iter(on_offer), REMOTE))
    is_remote = request.method == "POST" and choice not in on_offer
    form = RemoteModelForm(request.POST if is_remote else None, label_suffix="")
    if request.method == "POST" and (not is_remote or form.is_valid()):
        _use(form.model() if is_remote else _local_model(choice))
        if not settings.REDIS_URL:  # There the workers load it.
            warm_up()
        return redirect("web:chat")
    listed = [(offer, offers.Fit.of(offer.size)) for offer in on_offer.values()]
    context: dict[str, Any] = {"form": form, "offers": listed, "choice": choice}
    context["presets"] = [preset for preset in PRESETS.values() if preset.protocol == "openai"]
    return render(request, "web/setup_model.html", context)


@require_POST
@login_required
def test_model(request: HttpRequest) -> JsonResponse:
    _require_operator(request)
    form = RemoteModelForm(request.POST)
    if not form.is_valid():
        faults = (f"{form[name].label}: {errors[0]}" for name, errors in form.errors.items())
        return JsonResponse({"works": False, "text": " ".join(faults), "detail": ""})
    return JsonResponse(vars(probe(form.model())))


def _require_operator(request: HttpRequest) -> None:
    if not is_owner(request.user):
        raise PermissionDenied


def _local_model(name: str) -> LanguageModel:
    provider = Provider.objects.filter(protocol=Local.name).first()
    provider = provider or Provider(
        name=unused_name(Provider, gettext("Local")), protocol=Local.name
    )
    known = provider.models.filter(name=name).first() if provider.pk else None
    return known or LanguageModel(provider=provider, name=name, **Local.defaults(name))


@transaction.atomic
def _use(chosen: LanguageModel) -> None:
    chosen.provider.save()
    chosen.save()
    assistant = Assistant.objects.get(bot__channel=Web.name)
    assistant.model = chosen
    assistant.save()
