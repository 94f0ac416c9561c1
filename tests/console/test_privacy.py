import io
import zipfile
from datetime import timedelta
from pathlib import Path

from django.apps import apps
from django.utils import timezone

from chat.chat_models import Attachment as File
from chat.models import Attachment, Conversation, Message, Person, PromptPiece, Site, Turn
from chat.privacy import disk, retention
from chat.search import messages
from chat.turns.envelope import Details
from chat.usage import reports
from tests.fakes.openai import say
from tests.fakes.platform import BO, GROUP
from tests.platforms import configure
from tests.talking import Talker, delete_discarded_files, edit, ended


def everything_stored():
    return str([list(model.objects.values()) for model in apps.get_app_config("chat").get_models()])


def calls_today():
    return reports.usage_by_day(reports.Days.latest(1))[reports.today()].calls


def with_file(talker, text, size=10):
    turn = talker.turn(text, attachments=[File("file", content=b"x" * size, filename="notes.txt")])
    return turn, Path(Attachment.objects.latest("pk").file.path)


def test_retention_is_off_at_first_then_removes_rows_and_files_but_no_totals(ann):
    old, path = with_file(ann, "ancient words")
    gone = Talker("bo").turn("ancient too")
    then = timezone.now() - timedelta(days=31)
    messages.index_new()
    Turn.objects.update(changed_at=then, ended_at=then)
    Conversation.objects.update(active_at=then, title="")
    PromptPiece.objects.update(created_at=then)
    assert not retention.delete_old()

    edit(Site, retention_days=30)
    recent = Turn.objects.create(
        **{name: getattr(old, name) for name in ("bot", "chat", "conversation", "sender")},
        ended_at=timezone.now(),
    )
    while retention.delete_old():
        pass
    assert list(Turn.objects.all()) == [recent]
    assert not Conversation.objects.filter(pk=gone.conversation_id).exists()
    assert "ancient" not in everything_stored()
    delete_discarded_files()
    assert not path.exists()
    assert calls_today() == 2


def test_the_cap_removes_the_oldest_media_and_the_talk_goes_on(console, ann, model):
    model.otherwise = lambda body: say("ok")
    paths = [with_file(ann, f"file {number}", 200_000)[1] for number in range(3)]
    assert disk.measure().files == 1_200_000
    edit(Site, media_megabytes=1)
    disk.keep_to_cap()
    delete_discarded_files()
    assert [path.exists() for path in paths] == [False, True, True]
    assert ann.ask("still there?").final_content == "ok"
    page = console.get(f"/admin/chat/conversation/{Conversation.objects.get().pk}/change/").text
    assert "removed to save space" in page


def test_one_person_is_exported_and_then_erased(console, node, model):
    def in_group(talker, text, **request):
        place = {"kind": "group", "details": Details(talker.name), "key": text}
        return ended(talker.send(text, place, address="club", **request))

    model.otherwise = lambda body: say("noted")
    zed, bo = Talker("zedekiah"), Talker("bo")
    _turn, path = with_file(zed, "my secret plan")
    in_group(zed, "secret in the group")
    in_group(bo, "what bo said", reply_to="secret in the group")
    messages.index_new()
    url = f"/admin/chat/person/{zed.identity.person_id}"

    archive = zipfile.ZipFile(io.BytesIO(console.get(f"{url}/export.zip").getvalue()))
    said = archive.read("messages.jsonl").decode()
    assert ("my secret plan" in said, "secret in the group" in said, "what bo said" in said) == (
        True,
        True,
        False,
    )
    assert [archive.read(name) for name in archive.namelist() if "notes.txt" in name] == [b"x" * 10]

    console.post(f"{url}/erase/")
    Message.objects.update(reply_to="")  # This test's ids are its texts.
    assert "secret" not in everything_stored().replace("sealed_secrets", "")
    assert "zedekiah" not in everything_stored()
    delete_discarded_files()
    assert not path.exists()
    assert list(Message.objects.order_by("pk").values_list("content", flat=True)) == [
        "what bo said",
        "noted",
    ]
    assert calls_today() == 3
    assert "Deleted (" in console.get("/admin/chat/dailyusage/?split=person").text
    assert in_group(bo, "and now?").status == "answered"


def test_erasing_clears_overheard_talk_and_quotes(console, telegram, model):
    model.otherwise = lambda body: say("noted")
    telegram.ask("hi")
    configure(context_lines=5)
    line = telegram.says("my secret", group=GROUP)
    telegram.ask("true?", group=GROUP, user=BO, mention=True, reply_to=line)
    assert "my secret" in everything_stored()
    console.post(f"/admin/chat/person/{Person.objects.get(name='Ann').pk}/erase/")
    assert "my secret" not in everything_stored()
