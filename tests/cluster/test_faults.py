import os
import signal
from concurrent.futures import ThreadPoolExecutor

from chat.models import BotState, ErrorGroup, Message, ModelCall, Process, Turn
from tests.cluster.conftest import row_of
from tests.fakes.openai import say
from tests.fakes.server import Gate
from tests.fakes.telegram import FakeTelegram
from tests.support import eventually
from tests.talking import Tab, ended


def test_frozen_processes_lose_their_work_and_do_no_harm_on_waking(cluster, fake, model):
    telegram = fake(FakeTelegram)
    [worker], holder = cluster.workers(), cluster.run("run_telegram", **telegram.variables)
    model.will(say("Stale", gate := Gate()))
    telegram.says("one")
    gate.wait_until_reached()
    cluster.workers()
    spare = cluster.run("run_telegram", **telegram.variables)
    spare.wait_for("This one waits")

    for each in (worker, holder):
        os.kill(each.process.pid, signal.SIGSTOP)
    telegram.says("two")
    assert telegram.expect(2) == ["You said: one", "You said: two"]
    assert BotState.objects.get().holder == row_of(spare)

    gate.open()
    for each in (worker, holder):
        os.kill(each.process.pid, signal.SIGCONT)
    worker.wait_for("was handed over")
    holder.wait_for("This one waits")
    eventually(lambda: Process.objects.count() == 4)
    assert telegram.ask("three") == "You said: three"
    assert (len(telegram.texts()), Message.objects.filter(role="assistant").count()) == (3, 3)
    assert [each.status for each in ModelCall.objects.order_by("pk")] == ["lost"] + ["done"] * 3
    assert not ErrorGroup.objects.filter(reason="internal").exists()


def test_losing_redis_costs_no_message(cluster, member, model, ask):
    [worker], server = cluster.workers(), cluster.server()
    tab = Tab(server, member)
    conversation = tab.send("one")["conversation"]
    tab.open(conversation)

    cluster.redis.call("FLUSHALL")
    tab.send("two", conversation=conversation)
    tab.expect("exchanges", containing="You said: two")

    cluster.redis.kill()
    tab.send("three", conversation=conversation)
    tab.expect("exchanges", containing="You said: three")
    assert ask(server, "four").json()["final_content"] == "You said: four"
    model.will(say(gate := Gate()))
    turn = tab.send("five", conversation=conversation)["turn"]
    gate.wait_until_reached()
    tab.post("stop", turn=turn)
    assert ended(turn).reason == "stopped"

    cluster.redis.start()
    model.will(say("Drafts are back", Gate()))
    tab.send("six", conversation=conversation)
    tab.expect("draft", containing="Drafts are back")
    [stream] = eventually(lambda: cluster.redis.call("KEYS", "*:jobs"))
    eventually(lambda: cluster.redis.call("XINFO GROUPS", stream))
    assert "Redis failed" in worker.output
    assert cluster.redis.password not in worker.output + server.output


def test_a_server_that_is_stopped_still_gives_its_askers_their_answers(cluster, model, ask):
    cluster.workers()
    server = cluster.server(NBOT_STOP_SECONDS=60)
    model.will(say(gate := Gate(), "In time."))
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(ask, server, "hi")
        gate.wait_until_reached()
        server.process.terminate()
        eventually(lambda: ask(server, "").status_code == 503)
        gate.open()
        assert answer.result().json()["final_content"] == "In time."
    assert Turn.objects.count() == 1
