"""Is all well? Each part is shown only to those who may open the pages behind it."""

import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.translation import gettext as _

from chat import catalog, links
from chat.admin import health
from chat.admin.charts import Chart, Point, bar_chart
from chat.alerts import troubles
from chat.channel import channels
from chat.models import (
    AlertRecipient,
    Approval,
    Chat,
    Conversation,
    DailyUsage,
    Delivery,
    ErrorGroup,
    LanguageModel,
    Provider,
    Turn,
)
from chat.models.deliveries import TROUBLED
from chat.plugins import loading
from chat.privacy import disk
from chat.takeover import desk
from chat.templatetags.chat_tags import duration, number
from chat.turns import approvals
from chat.usage import reports
from chat.usage.reports import Days, Figures

DAYS = 14
COMPARED_DAYS = 7
MOST_LISTED = 5


@dataclass(frozen=True)
class Tile:
    label: str
    today: str
    usual: str
    chart: Chart
    url: str


@dataclass(frozen=True)
class Item:
    text: str
    url: str
    is_urgent: bool = False


def context(request: HttpRequest) -> dict[str, Any]:
    def shown(model: str, load: Callable[[], Any]) -> Any:
        return load() if request.user.has_perm(f"chat.view_{model}") else None

    return {
        "next_step": shown("bot", _next_step),
        "attention": [item for model, find in ATTENTION for item in shown(model, find) or ()],
        "tiles": shown("dailyusage", _tiles),
        "bots": shown("bot", health.of_bots),
        "providers": shown("provider", health.of_providers),
        "disk": shown("site", disk.measure),
    }


def _next_step() -> Item | None:
    known = catalog.current()
    usual = next(iter(known.bots.values())).assistant
    if not Provider.objects.exists():
        return Item(
            _("Add a provider, so that the assistant has a model."),
            reverse("admin:chat_provider_add"),
        )
    if usual.model is None:
        has_models = LanguageModel.objects.exists()
        url = links.to(usual) if has_models else reverse("admin:chat_languagemodel_add")
        return Item(_("Give the assistant a model."), url)
    if not Conversation.objects.exists():
        return Item(_("Say something in the web chat. It will show up here."), "/")
    if not any(
        channels[bot.channel].sends for bot in known.bots.values() if bot.channel in channels
    ):
        return Item(_("Add a bot, to answer in Telegram or QQ too."), reverse("admin:chat_bot_add"))
    if not AlertRecipient.objects.exists():
        return Item(
            _("Choose who is alerted when something breaks."),
            reverse("admin:chat_alertrecipient_add"),
        )
    return None


def _tiles() -> list[Tile]:
    days = Days.latest(DAYS)
    messages, usage = reports.messages_by_day(days).values(), reports.usage_by_day(days).values()

    def tile(label: str, values: Sequence[Any], show: Callable[[Any], str], url: str) -> Tile:
        before = [value for value in values[-1 - COMPARED_DAYS : -1] if value is not None]
        usual = show(round(statistics.mean(before)) if before else None)
        points = [
            Point(str(day), value or 0, show(value))
            for day, value in zip(days, values, strict=True)
        ]
        return Tile(label, points[-1].text, usual, bar_chart(points), url)

    turns, spent = links.to_list(Turn), list(usage)
    week = Figures.of(map(vars, spent[-1 - COMPARED_DAYS : -1]))
    usual_cost = Figures(usd=week.usd // COMPARED_DAYS, cny=week.cny // COMPARED_DAYS).cost
    costs = [
        Point(str(day), each.rough_cost, each.cost) for day, each in zip(days, spent, strict=True)
    ]
    people = list(reports.people_by_day(days).values())
    return [
        tile(_("Messages"), [each.calls for each in messages], number, links.to_list(Conversation)),
        tile(
            _("People"), people, number, links.to_list(DailyUsage, split="person", first=days.last)
        ),
        Tile(
            _("Cost"),
            costs[-1].text,
            usual_cost,
            bar_chart(costs),
            links.to_list(DailyUsage, by="cost"),
        ),
        tile(_("Failures"), [each.failed for each in messages], number, f"{turns}?status=failed"),
        tile(_("Reply time, p50"), [each.p50 for each in messages], duration, turns),
    ]


def _counted(rows: QuerySet, text: str, url: str) -> list[Item]:
    return [Item(text % {"count": count}, url)] if (count := rows.count()) else []


def _troubles(found: Iterator[troubles.Trouble]) -> list[Item]:
    """A budget that is used up need not be listed as nearly so too."""
    return list(
        {each.path: Item(each.text, each.path, bool(each.recovery_text)) for each in found}.values()
    )


def _people_waiting() -> list[Item]:
    waiting = desk.with_staff().select_related("starter").order_by("taken_at")
    unattended = waiting.filter(taken_by="")[:MOST_LISTED]
    text = _("%(name)s is waiting for a person.")
    return [
        *(
            Item(text % {"name": each.starter}, f"{links.to(each)}#takeover", True)
            for each in unattended
        ),
        *_counted(
            waiting.exclude(pk__in=[each.pk for each in unattended]),
            _("Conversations with staff: %(count)d"),
            links.to_list(Conversation, **{"with": "staff"}),
        ),
    ]


def _errors() -> list[Item]:
    unresolved = ErrorGroup.objects.filter(state__in=ErrorGroup.UNRESOLVED).order_by("-last_seen")
    latest = unresolved[:MOST_LISTED]
    return [
        *(Item(f"{each.source}: {each} ×{each.count:,}", links.to(each), True) for each in latest),
        *_counted(
            unresolved.exclude(pk__in=[each.pk for each in latest]),
            _("More unresolved errors: %(count)d"),
            links.to_list(ErrorGroup, state="open"),
        ),
    ]


def _sends() -> list[Item]:
    texts = {
        Delivery.Status.UNKNOWN: _("Messages that may not have been sent: %(count)d"),
        Delivery.Status.FAILED: _("Messages that could not be sent: %(count)d"),
    }
    troubled = Delivery.objects.filter(TROUBLED, is_preview=False)
    return [
        item
        for status, text in texts.items()
        for item in _counted(
            troubled.filter(status=status), text, links.to_list(Delivery, status=status)
        )
    ]


def _approvals() -> list[Item]:
    url = links.to_list(Approval, approval__exact="waiting")
    return _counted(approvals.waiting(), _("Tool calls waiting for approval: %(count)d"), url)


def _applicants() -> list[Item]:
    waiting = Chat.objects.filter(approval=Chat.Approval.WAITING)
    url = links.to_list(Chat, approval__exact="waiting")
    return _counted(waiting, _("People and groups waiting to be let in: %(count)d"), url)


def _broken_plugins() -> list[Item]:
    text, url = _("The plugin %(name)s could not be loaded."), reverse("admin:plugins")
    return [Item(text % {"name": each.name}, url, True) for each in loading.loaded if each.error]


ATTENTION: list[tuple[str, Callable[[], list[Item]]]] = [
    ("conversation", _people_waiting),
    ("turn", lambda: _troubles(troubles.no_worker())),
    ("bot", lambda: _troubles(troubles.offline_bots())),
    ("site", lambda: _troubles(troubles.low_disk())),
    ("turn", lambda: _troubles(troubles.long_queue())),
    ("budget", lambda: _troubles(troubles.full_budgets())),
    ("site", _broken_plugins),
    ("errorgroup", _errors),
    ("approval", _approvals),
    ("chat", _applicants),
    ("delivery", _sends),
]
