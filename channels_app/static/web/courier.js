// Gets a page's messages and actions to the server, across lost connections and reloads.

import { Outbox } from "./outbox.js";
import { byId, randomId, showProblem } from "./page.js";
import { Socket } from "./socket.js";

export class Courier {
  /** `on` has what the page does at each kind of frame. Its `accepted` also gets what was sent. */
  constructor({ user, thread, composer, on, ...socketOptions }) {
    Object.assign(this, { thread, composer, on });
    this.outbox = new Outbox(user);
    this.socket = new Socket({
      ...socketOptions,
      onFrame: (frame) => this.#onFrame(frame),
      onLost: () => (byId("offline").hidden = false),
    });
  }

  open(conversation) {
    this.conversation = conversation;
    this.socket.send({ type: "open", conversation });
  }

  /** `newThread` names the conversation until the server has given it an id. */
  send(message, newThread) {
    const where = this.conversation ? { conversation: this.conversation } : { thread: newThread };
    const attachments = message.files.map((file) => file.id);
    const frame = { type: "send", id: randomId(), ...where, ...message, attachments };
    this.outbox.add(frame);
    this.thread.addUnsent(frame);
    this.socket.send(frame);
  }

  act(action, { message, turn }) {
    showProblem("");
    if (action === "reply") {
      this.composer.replyTo(message.dataset.key, message.querySelector(".bubble, .markdown")?.textContent);
    } else if (!this.socket.send({ type: action, turn })) {
      showProblem(gettext("The server could not be reached. Try again."));
    }
  }

  /** Whether a frame of ours belongs to the conversation that is shown. */
  isHere(frame, newThread) {
    return this.conversation ? frame.conversation === this.conversation : frame.thread === newThread;
  }

  #onFrame(frame) {
    if (frame.type === "ready") {
      byId("offline").hidden = true;
      this.on.ready(frame);
      this.outbox.frames.forEach((each) => this.socket.send(each));
    } else if (frame.type === "accepted") {
      const sent = this.outbox.take(frame.id);
      if (frame.command) this.thread.removeUnsent(frame.id); // /retry and /continue add no message
      if (sent) this.on.accepted(frame, sent);
    } else if (frame.type === "error") {
      this.#onError(frame);
    } else if (frame.type === "conversations" || frame.conversation === this.conversation) {
      this.on[frame.type]?.(frame);
    }
  }

  #onError({ id, message }) {
    const refused = id && this.outbox.take(id);
    if (refused) {
      this.thread.removeUnsent(id);
      this.composer.restore(refused);
    }
    showProblem(message);
  }
}
