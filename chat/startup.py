"""Gets the database ready for a process that is about to work."""

from collections.abc import Iterator
from contextlib import contextmanager

from cryptography.fernet import InvalidToken
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured, ValidationError
from django.core.files import locks
from django.core.management import call_command
from django.db import OperationalError, connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.utils.translation import gettext as _

from chat import roles, vault
from chat.channel import Channel, channels
from chat.database import lock
from chat.models import Assistant, Bot, LanguageModel, Provider, Site
from chat.models.assistants import validate_base_url, validate_key
from chat.providers.registry import protocols

DEFAULT_PROMPT = "You are a helpful assistant. Answer in the language that the user writes in."


def prepare() -> None:
    """Migrate (on SQLite), check the keys, and bring the built-in rows up to date."""
    with _alone_on_this_machine():
        try:
            _migrate()
        except OperationalError as error:
            message = _("The database cannot be opened: %(error)s") % {"error": error}
            raise ImproperlyConfigured(message) from error
        with transaction.atomic():
            lock("nbot start")  # against other machines
            ensure_rows()
            roles.ensure_groups()


@transaction.atomic
def ensure_rows() -> None:
    site = Site.objects.select_for_update().get(pk=Site.load().pk)
    _check_keys(site)
    assistant = default_assistant()
    present = set(Bot.objects.values_list("channel", flat=True))
    for channel in channels.values():
        if channel.is_built_in and channel.name not in present:
            name = unused_name(Bot, str(channel.label))
            Bot.objects.create(
                name=name, channel=channel.name, assistant=assistant, enabled=channel.starts_enabled
            )
        elif given := channel.from_environment():
            _apply_bot_variables(channel, given, assistant)
    _apply_model_variables(assistant)


def default_assistant() -> Assistant:
    oldest = Assistant.objects.order_by("pk").first()
    return oldest or Assistant.objects.create(name=_("Assistant"), prompt=DEFAULT_PROMPT)


@contextmanager
def _alone_on_this_machine() -> Iterator[None]:
    with (settings.NBOT_DATA_DIR / "startup.lock").open("a") as file:
        locks.lock(file, locks.LOCK_EX)
        yield


def _migrate() -> None:
    executor = MigrationExecutor(connection)
    if not executor.migration_plan(executor.loader.graph.leaf_nodes()):
        return
    if connection.vendor != "sqlite":
        raise ImproperlyConfigured(_("The database is not up to date. Run: manage.py migrate"))
    call_command("migrate", interactive=False, verbosity=0)


def _check_keys(site: Site) -> None:
    if not site.sealed_sample:
        site.sealed_sample = vault.seal("nbot")
        site.save(update_fields=["sealed_sample"])
    try:
        vault.unseal(site.sealed_sample)
    except InvalidToken:
        raise ImproperlyConfigured(
            _(
                "The encryption keys do not fit this database. Restore encryption.key in the data "
                "folder, or NBOT_ENCRYPTION_KEYS. If they are lost, run: manage.py forget_secrets"
            )
        ) from None


def _apply_model_variables(assistant: Assistant) -> None:
    """Keep one provider and model equal to NBOT_MODEL and its fellows, while they are set."""
    if not settings.NBOT_MODEL:
        if settings.NBOT_MODEL_URL or settings.NBOT_MODEL_KEY:
            raise ImproperlyConfigured(_("Set NBOT_MODEL, the model's name, too."))
        return  # The rows stay: a server beside this command may have the variables.
    if not (protocol := protocols.get(settings.NBOT_MODEL_PROTOCOL)):
        message = _("NBOT_MODEL_PROTOCOL must be one of: %(names)s.")
        raise ImproperlyConfigured(message % {"names": ", ".join(protocols)})
    url = protocol.usual_url and (settings.NBOT_MODEL_URL or protocol.usual_url)
    for name, value, validate in (
        ("NBOT_MODEL_URL", url, validate_base_url),
        ("NBOT_MODEL_KEY", settings.NBOT_MODEL_KEY, validate_key),
        ("NBOT_MODEL_KEY", settings.NBOT_MODEL_KEY, protocol.check_key),
    ):
        try:
            if value:
                validate(value)
        except ValidationError as error:
            raise ImproperlyConfigured(f"{name}: {error.messages[0]}") from None

    provider = Provider.objects.filter(from_environment=True).first()
    provider = provider or Provider(name=unused_name(Provider, "NBOT_MODEL"), from_environment=True)
    provider.protocol, provider.base_url = protocol.name, url
    provider.set_key(settings.NBOT_MODEL_KEY)
    provider.save()

    # Another name is another model: the old one's window and prices would be wrong for it.
    model, is_new = LanguageModel.objects.get_or_create(
        provider=provider, name=settings.NBOT_MODEL, defaults=protocol.defaults(settings.NBOT_MODEL)
    )
    if is_new or not model.from_environment:
        former = LanguageModel.objects.filter(from_environment=True)
        Assistant.objects.filter(model__in=former).update(model=model)
        if not former.update(from_environment=False):
            Assistant.objects.filter(pk=assistant.pk).update(model=model)
        model.from_environment = True
        model.save()
    Assistant.objects.filter(pk=assistant.pk, model=None).update(model=model)


def _apply_bot_variables(channel: Channel, given: dict[str, str], assistant: Assistant) -> None:
    fields = channel.fields()
    values = {}
    for name, variable in channel.variables.items():
        try:
            values[name] = fields[name].clean(given[name] or fields[name].initial)
            if name in channel.required and not values[name]:
                raise ValidationError(fields[name].error_messages["required"])
        except ValidationError as error:
            raise ImproperlyConfigured(f"{variable}: {error.messages[0]}") from None
    bot = Bot.objects.filter(channel=channel.name, from_environment=True).first() or Bot(
        name=unused_name(Bot, str(channel.label)),
        channel=channel.name,
        assistant=assistant,
        language=channel.usual_language,
        from_environment=True,
    )
    channel.store_settings(bot, channel.settings_of(bot) | values)
    bot.save()


def unused_name(kind: type[Provider] | type[Bot] | type[Assistant], wanted: str) -> str:
    taken = set(kind.objects.values_list("name", flat=True))
    names = (wanted, *(f"{wanted} {number}" for number in range(2, len(taken) + 3)))
    return next(name for name in names if name not in taken)
