// The guests' page: one conversation at a time, and no cookie.

import { Composer } from "./composer.js";
import { Courier } from "./courier.js";
import { byId, randomId, showProblem, storage } from "./page.js";
import { Thread } from "./thread.js";

// In a bubble, this frame may have no storage, so the site around it keeps the token.
const kept = storage("localStorage");
const given = window.parent !== window && location.hash.slice(1);
const token = given || kept.getItem("nbot.guest") || randomId();
if (!given) kept.setItem("nbot.guest", token);

const config = { ...JSON.parse(byId("config").textContent), token };
const thread = new Thread((action, about) => courier.act(action, about));
const composer = new Composer(config, send);
const courier = new Courier({
  user: config.user,
  thread,
  composer,
  path: "/guest/ws",
  protocols: ["nbot-guest", token],
  onSignedOut: () => showProblem(gettext("This chat is closed for now. Please come back later.")),
  on: {
    // The conversation is undefined until the server has named the latest one.
    ready: ({ latest }) => watch(courier.conversation === undefined ? latest : courier.conversation),
    accepted(frame, sent) {
      if (!courier.isHere(sent, newThread)) return;
      if (frame.command === "new") startAfresh();
      else if (!courier.conversation) watch(frame.conversation);
    },
    snapshot: (frame) => thread.snapshot(frame),
    exchanges: (frame) => thread.update(frame),
    draft: (frame) => thread.draft(frame),
    gone: startAfresh,
  },
});

let newThread = randomId();

function watch(id) {
  byId("main").classList.toggle("is-new", !id);
  courier.open(id);
}

function startAfresh() {
  newThread = randomId();
  thread.clear();
  watch(null);
  composer.focus();
}

function send(message) {
  courier.conversation ??= null;
  courier.send(message, newThread);
}

composer.switchTo("guest");
byId("new").onclick = startAfresh;
byId("stop").onclick = () => courier.act("stop", { turn: thread.openTurn });
