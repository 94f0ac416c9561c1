"""AstrBot's providers become providers and models, and its personas become assistants."""

from functools import partial

from django.utils.translation import gettext as _

from channels_app.astrbot.ledger import Ledger, Unfit
from channels_app.astrbot.source import Source
from chat.chat_models import Json
from chat.first_rows import default_assistant, unused_name
from chat.models import Assistant, LanguageModel, Provider
from chat.models.validators import validate_key
from chat.text import storable

ANTHROPIC = ("anthropic_chat_completion", "kimi_code_chat_completion")
GEMINI = "https://generativelanguage.googleapis.com"
USUAL_URLS = {"openai": "https://api.openai.com/v1", "anthropic": "https://api.anthropic.com"}
NOT_BROUGHT = ("plugins", "knowledge_base", "mcp_server.json", "config", "data_v3.db")


def bring(source: Source, ledger: Ledger) -> None:
    services = {each.get("id"): each for each in source.entries("provider_sources")}
    for entry in source.entries("provider"):
        service = services.get(entry.get("provider_source_id"), entry)
        if provider := ledger.once(
            Provider, service.get("id"), partial(_provider, service, ledger)
        ):
            ledger.once(LanguageModel, entry.get("id"), partial(_model, provider, service | entry))
    chosen = source.setting("agent_runner", "config", "model", "provider_id")
    chosen = chosen or source.setting("provider_settings", "default_provider_id")
    first = next((each.get("id") for each in source.entries("provider")), None)
    model = ledger.find(LanguageModel, chosen or first) or default_assistant().model
    if model and (usual := default_assistant()).model is None:
        usual.model = model
        usual.save()
    for persona in source.rows("personas"):
        ledger.once(
            Assistant, persona.get("persona_id"), partial(_assistant, persona, model, ledger)
        )
    for name in NOT_BROUGHT:
        if (path := source.folder / name).is_file() or any(path.glob("*")):
            ledger.leave_out(_("%(name)s: nbot does not import this.") % {"name": name})


def _provider(service: Json, ledger: Ledger) -> Provider:
    kind = service["type"]
    if not (kind.endswith("_chat_completion") or kind in ("openai_embedding", "openai_responses")):
        raise Unfit(_("nbot has no counterpart of %(type)s.") % {"type": kind})
    protocol = "anthropic" if kind in ANTHROPIC else "openai"
    url = (service.get("api_base") or service.get("embedding_api_base") or "").strip().rstrip("/")
    if kind == "googlegenai_chat_completion":
        url = f"{url or GEMINI}/v1beta/openai"
    if not url and not kind.startswith(tuple(USUAL_URLS)) and protocol == "openai":
        raise Unfit(_("It has no address."))
    name = unused_name(Provider, storable(service["id"])[:90])
    provider = Provider(name=name, protocol=protocol, base_url=url or USUAL_URLS[protocol])
    given = service.get("key") or service.get("embedding_api_key") or ""
    key, *others = [given] if isinstance(given, str) else given
    if key.startswith("$"):
        ledger.leave_out(
            _("%(name)s: its key is in a variable. Enter it in the admin.") % {"name": name}
        )
    else:
        validate_key(key.strip())
        provider.set_key(key.strip())
    if others:
        ledger.leave_out(_("%(name)s: all keys but the first.") % {"name": name})
    provider.set_proxy(service.get("proxy") or "")
    provider.full_clean()
    provider.save()
    return provider


def _model(provider: Provider, entry: Json) -> LanguageModel:
    name = (
        entry.get("model")
        or entry.get("embedding_model")
        or entry.get("model_config", {}).get("model")
    )
    abilities = entry.get("modalities") or ["tool_use"]
    model = provider.models.filter(name=name).first() or LanguageModel(
        provider=provider,
        name=name,
        calls_tools="tool_use" in abilities,
        sees_images="image" in abilities,
        makes_embeddings=entry["type"] == "openai_embedding",
        extra_request=entry.get("custom_extra_body") or {},
    )
    model.context_window = entry.get("max_context_tokens") or model.context_window
    model.full_clean()
    model.save()
    return model


def _assistant(persona: Json, model: LanguageModel | None, ledger: Ledger) -> Assistant:
    name = unused_name(Assistant, storable(persona["persona_id"])[:90])
    if any(
        persona.get(part) not in (None, "null", "[]")
        for part in ("begin_dialogs", "tools", "skills")
    ):
        ledger.leave_out(_("%(name)s: its opening dialogue, tools and skills.") % {"name": name})
    return Assistant.objects.create(
        name=name, prompt=storable(persona["system_prompt"]), model=model
    )
