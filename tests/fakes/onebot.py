"""A OneBot 11 bridge after NapCat: it listens or dials, and drops events while nobody is there."""

import asyncio
import base64
import json
import time

import aiohttp
from aiohttp import web

from tests.fakes.platform import ANN, NAMES, FakePlatform
from tests.support import eventually

TOKEN = "bridge-token-7c1e"


class Failed(Exception):
    pass


def segment(kind, **data):
    return {"type": kind, "data": data}


class FakeBridge(FakePlatform):
    channel = "onebot"

    def __init__(self):
        self.socket = None
        self.history, self.actions, self.scripted = [], [], {}
        self.muted = set()  # sockets that no longer answer
        self.tasks = set()
        super().__init__()
        self.settings = {"token": TOKEN, "url": f"ws://127.0.0.1:{self.port}/"}

    def routes(self):
        return [web.get("/", self.accept), web.get("/files/{name}", self.serve_file)]

    def event(self, text, user=ANN, group=None, mention=False, admin=False, age=0, **more):
        message = [segment("at", qq=self.me)] if mention else []
        if quoted := more.pop("reply_to", None):
            message.insert(
                0, segment("reply", id=str(getattr(quoted, "id", None) or quoted["message_id"]))
            )
        if (file := more.pop("file", None)) is not None:
            url, size = f"{self.origin}/files/{self.host_file(file)}", more.pop("size", "")
            message.append(segment("file", file="note.txt", url=url, file_size=str(size)))
        return {
            "post_type": "message",
            "message_type": "group" if group else "private",
            "self_id": int(self.me),
            "user_id": int(user),
            "message_id": next(self.ids),
            "time": int(time.time() - age),
            "sender": {
                "nickname": NAMES.get(user, "Someone"),
                "role": "admin" if admin else "member",
            },
            "message": [*message, segment("text", text=f" {text}" if mention else text)],
            **({"group_id": int(group)} if group else {}),
            **more,
        }

    def says(self, text, **how):
        self.history.append(event := self.event(text, **how))
        self.deliver(event)
        return event

    def deliver(self, event):
        if self.socket and not self.socket.closed:
            self.thread.run(
                self.socket.send_str(event if isinstance(event, str) else json.dumps(event))
            )

    def sends_junk(self):
        self.deliver("{not json")
        self.deliver({"post_type": "message", "message": 5})

    def beats(self, online=True, interval=30_000):
        beat = {"post_type": "meta_event", "meta_event_type": "heartbeat", "interval": interval}
        self.deliver(beat | {"status": {"online": online, "good": True}})

    def hangs_up(self):
        self.thread.run(self.socket.close())

    def dial(self, port, token=TOKEN, keep_trying=False, **headers):
        """Connect as a reverse WebSocket. Returns the handshake's status."""
        headers = {"X-Self-ID": self.me, "X-Client-Role": "Universal"} | headers
        headers["Authorization"] = f"Bearer {token}"

        async def connect(outcome):
            while True:
                try:
                    async with aiohttp.ClientSession() as session:
                        url = f"ws://127.0.0.1:{port}/onebot/v11/ws"
                        socket = await session.ws_connect(url, headers=headers, max_msg_size=0)
                        self.socket = socket
                        outcome.append(101)
                        await self.serve(socket)
                except aiohttp.ClientError as error:
                    outcome.append(getattr(error, "status", 0))
                if not keep_trying:
                    return
                await asyncio.sleep(0.05)

        outcome = []
        asyncio.run_coroutine_threadsafe(connect(outcome), self.thread.loop)
        return eventually(lambda: outcome)[0]

    async def accept(self, request):
        socket = web.WebSocketResponse(max_msg_size=50 * 2**20)
        await socket.prepare(request)
        if request.headers.get("Authorization") != f"Bearer {TOKEN}":
            await socket.send_json({"status": "failed", "retcode": 1403, "echo": None})
            await socket.close()
        else:
            self.socket = socket
            await self.serve(socket)
        return socket

    async def serve(self, socket):
        await socket.send_json({"post_type": "meta_event", "meta_event_type": "lifecycle"})
        async for frame in socket:
            if frame.type == aiohttp.WSMsgType.ERROR:
                return
            self.tasks.add(task := asyncio.create_task(self.answer(socket, frame.json())))
            task.add_done_callback(self.tasks.discard)

    async def answer(self, socket, call):
        self.actions.append((call["action"], call["params"]))
        if socket in self.muted:
            return
        try:
            reply = {
                "status": "ok",
                "retcode": 0,
                "data": await self.act(call["action"], call["params"]),
            }
        except Failed as failure:
            reply = {"status": "failed", "retcode": 1200, "data": None, "message": str(failure)}
        if not socket.closed:
            await socket.send_json(reply | {"echo": call["echo"]})

    async def act(self, action, params):
        if action in self.scripted:
            if isinstance(data := self.scripted[action], Failed):
                raise data
            return data
        if action.startswith(("send_", "upload_")):
            return await self.send(action, params)
        match action:
            case "get_login_info":
                return {"user_id": int(self.me), "nickname": "Test"}
            case "get_status":
                return {"online": True, "good": True}
            case "get_msg":
                return self.look_up(params["message_id"])
            case "get_recent_contact":
                return [
                    {
                        "chatType": 1 + ("group_id" in e),
                        "peerUin": str(e.get("group_id", e["user_id"])),
                        "msgTime": str(e["time"]),
                    }
                    for e in self.history
                ]
            case "get_group_msg_history" | "get_friend_msg_history":
                peer = params.get("group_id") or params["user_id"]
                if found := [e for e in self.history if e.get("group_id", e["user_id"]) == peer]:
                    return {"messages": found[-params["count"] :]}
        raise Failed("not found")

    def look_up(self, message_id):
        for posted in self.posted:
            if posted.id == str(message_id):
                return {
                    "sender": {"nickname": "Test"},
                    "message": [segment("text", text=posted.text)],
                }
        for event in self.history:
            if event["message_id"] == message_id:
                return event
        raise Failed("the message does not exist")

    async def send(self, action, params):
        chat = params["group_id" if "group" in action else "user_id"]
        nodes = [each for node in params.get("messages", []) for each in node["data"]["content"]]
        message = params.get("message", nodes)
        if not isinstance(message, list) or not isinstance(chat, int):
            self.faults.append("a message must be segments, and an id a number")
        if "private" in action and "group_id" in params:
            self.faults.append("this could land in the group")
        file = params.get("file") or next(
            (s["data"]["file"] for s in message if "file" in s["data"]), None
        )
        if file and not file.startswith("base64://"):
            raise Failed("no such file on the bridge's disk")
        trouble = self.troubles.popleft() if self.troubles else None
        if trouble == "refuse":
            raise Failed("发送失败，请先添加对方为好友")
        text = "".join(each["data"]["text"] for each in message if each["type"] == "text")
        posted = self.post(
            chat, text, file and base64.b64decode(file[9:]), params | {"action": action}
        )
        if trouble == "lose":
            raise Failed("Timeout: NTEvent serviceAndMethod:NodeIKernelMsgService/sendMsg")
        if trouble:
            await trouble.passed()
        return None if action.startswith("upload") else {"message_id": int(posted.id)}
