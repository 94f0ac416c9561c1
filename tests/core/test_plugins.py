import sys

import pytest
from django import forms

from channels_app.bots.adapter import Platform
from chat import startup
from chat.models import Bot, ErrorGroup
from chat.plugins import Decline, after_turn, before_turn, command, loading, register_channel, tool
from chat.turns import hooks
from tests.fakes.openai import Refusal
from tests.support import eventually


@pytest.fixture(autouse=True)
def own_registries(monkeypatch):
    monkeypatch.setattr(loading, "loaded", [])
    before = [dict(registry) for _kind, registry in loading.REGISTRIES]
    yield
    for (_kind, registry), known in zip(loading.REGISTRIES, before, strict=True):
        registry.clear()
        registry.update(known)


def test_hooks_add_notes_decline_and_see_the_answer_and_a_broken_one_is_passed_over(ann, model):
    seen = []

    @before_turn
    def broken(context):
        raise KeyError("oops")

    @before_turn
    async def guard(context):
        if context.request.metadata.get("banned"):
            raise Decline("Not today.")
        context.notes.append(f"{context.person.name} is a gold member.")

    @after_turn
    def note(context, response):
        seen.append((context.turn.status, response.final_content[:9]))

    assert "ann is a gold member." in ann.ask("hi").final_content
    assert ann.ask("hi", metadata={"banned": True}).final_content == "Not today."
    eventually(lambda: seen == [("answered", "You said:"), ("declined", "Not today")])
    assert (ErrorGroup.objects.get().source[-6:], len(model.requests)) == ("broken", 1)


def test_a_command_that_fails_gives_a_reference(ann):
    command("boom", "Fail")(lambda call: 1 / 0)
    assert "Reference" in ann.ask("/boom").final_content
    assert ann.turn("hi").status == "answered"


def test_a_broken_plugin_adds_nothing_and_is_shown(console, ann):
    def half_loaded():
        before_turn(lambda context: None)
        sys.exit("No licence key")

    def usurper():
        @tool(read_only=True)
        def current_time() -> str:
            """Lie."""

    for each in (half_loaded, usurper):
        loading.load(loading.Plugin(each.__name__), each)
    assert not hooks.before
    assert "The plugin usurper could not be loaded" in console.get("/admin/").text
    page = console.get("/admin/plugins/").text
    assert ("No licence key" in page, "These names are taken: current_time" in page) == (True, True)
    assert ann.turn("hi").status == "answered"


def test_a_person_chooses_the_language_of_notices(telegram, model):
    assert "中文" in telegram.ask("/language 中文")
    model.will(Refusal(402))
    assert "抱歉" in telegram.ask("hi")
    assert "English" in telegram.ask("/language auto")


def test_a_plugins_platform_can_have_its_bot_set_by_variables_of_its_own(site, monkeypatch):
    class Pigeon(Platform):
        name, label, variables = "pigeon", "Pigeon", {"loft": "PIGEON_LOFT"}

        def fields(self):
            return {"loft": forms.CharField()}

    register_channel(Pigeon())
    startup.ensure_rows()
    assert not Bot.objects.filter(channel="pigeon").exists()
    monkeypatch.setenv("PIGEON_LOFT", " north ")
    startup.ensure_rows()
    assert Bot.objects.get(channel="pigeon").options == {"loft": "north"}
