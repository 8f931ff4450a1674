// OpenCode 1's half. Hooks are handed the provider's key, so only the fields named here are copied.
import { randomUUID } from "node:crypto";
import { isMainThread } from "node:worker_threads";

const errorOf = (error) =>
  error && { name: error.name, message: error.data?.message, statusCode: error.data?.statusCode };

/** The fields of a stored message from which OpenCode builds its share of a request. */
function messageOf({ info, parts }) {
  return { ...pick(info, "id", "role"), error: info.error?.name, parts: parts.map(partOf) };
}

function partOf(part) {
  if (part.type === "text") return pick(part, "type", "text", "synthetic", "ignored");
  if (part.type !== "tool") return pick(part, "type", "mime");
  const { state } = part;
  const cleared = state.time?.compacted ? true : undefined;
  return {
    ...pick(part, "type", "tool", "callID"),
    ...pick(state, "status", "input", "error"),
    cleared,
    output: cleared ? undefined : state.output,
    partial: state.metadata?.interrupted === true ? state.metadata.output : undefined,
  };
}

/** A tool call from the side that runs it. The model's copy travels with the next request. */
function callOf(part) {
  const { state } = part;
  const call = {
    ...pick(part, "tool", "callID", "messageID"),
    ...pick(state, "status", "input", "error"),
    ...pick(state.metadata, "truncated", "interrupted"),
    part: part.id,
  };
  if (part.tool === "task") call.child = state.metadata?.sessionId;
  if (state.status !== "completed") return call;
  if (part.tool === "read") call.raw = state.metadata?.display?.text;
  if (part.tool === "bash") {
    call.raw = state.metadata?.output;
    call.exit = state.metadata?.exit;
    // The only record of why a command has no exit status.
    if (call.exit === null) call.ending = state.output.split(/<(?:bash|shell)_metadata>/).at(-1);
  }
  return call;
}

/** The terminal interface runs its sessions in a worker. A server cannot see who drives it. */
function modeOf(argv) {
  const has = (...words) => words.some((word) => argv.includes(word));
  if (!isMainThread || has("--mini") || (has("run") && has("-i", "--interactive"))) return "tui";
  return has("run") ? "run" : "server";
}

class Recorder {
  sessions = new Map();
  settings = {};

  constructor({ client, directory }) {
    this.client = client;
    // A session's own `version` is the one that created it, which a resume may not be.
    const version = /opencode\/(\S+)/.exec(process.execArgv.join(" "))?.[1];
    this.launch = { id: randomUUID(), mode: modeOf(process.argv), directory, version };
  }

  session(id) {
    if (!this.sessions.has(id)) {
      this.sessions.set(id, { id, backlog: [], digests: [], calls: new Map() });
    }
    return this.sessions.get(id);
  }

  learn(info) {
    const session = this.session(info.id);
    if (session.known) return;
    Object.assign(session, { known: true, parent: info.parentID });
    this.launch.version ??= info.version;
    for (const waiting of this.sessions.values()) this.flush(waiting);
  }

  send(session, type, fields) {
    session.backlog.push({ type, session: session.id, at: Date.now(), ...fields });
    this.flush(session);
  }

  /** Events wait only while the root of a resumed session is unknown. The agent never waits. */
  flush(session) {
    if (!session.backlog.length) return;
    let root = session;
    while (root.parent) root = this.session(root.parent);
    if (!root.known) return this.lookUp(root, session);
    for (const event of session.backlog.splice(0)) {
      root.heard = true;
      const whole = { ...event, root: root.id, launch: this.launch, lost: session.lost };
      if (spool(whole, this.launch.directory)) session.lost = undefined;
      else this.lose(session);
    }
  }

  lookUp(unknown, waiting) {
    unknown.lookup ??= Promise.resolve()
      .then(() => this.client.session.get({ path: { id: unknown.id } }))
      .then((reply) => this.learn(reply.data));
    unknown.lookup.catch(() => {
      unknown.lookup = undefined;
      if (!unknown.known) this.lose(waiting);
    });
  }

  /** The next event says that there is a gap, and the next request is sent whole. */
  lose(session) {
    Object.assign(session, { lost: true, digests: [], backlog: [] });
  }

  request({ sessionID, agent, model }) {
    if (agent === "title") return;
    const session = this.session(sessionID);
    const limits = this.settings.agent?.[agent];
    const request = {
      ...pick(model, "providerID"),
      model: model.id,
      protocol: model.api?.npm,
      steps: limits?.steps ?? limits?.maxSteps,
    };
    if (session.history && !session.summarising) {
      Object.assign(request, changedEnd(session, session.history.map(messageOf)));
    }
    this.send(session, "request", request);
  }

  message(session, info) {
    if (info.role === "user") {
      if (session.prompt?.message.id !== info.id) return;
      const { parts } = session.prompt;
      session.prompt = undefined;
      const message = messageOf({ info, parts });
      return this.send(session, "prompt", { message, agent: info.agent, ...info.model });
    }
    if (!info.time.completed && session.reply !== info.id) {
      Object.assign(session, { reply: info.id, summarising: info.summary === true });
      this.send(session, "reply.started", pick(info, "id", "parentID", "summary"));
    } else if (info.time.completed && session.reply === info.id) {
      Object.assign(session, { reply: undefined, history: undefined });
      const ended = pick(info, "id", "finish", "tokens");
      this.send(session, "reply.ended", { ...ended, error: errorOf(info.error) });
    }
  }

  /** Parts are published again at each change, and old ones when pruned or forked. */
  part(session, part) {
    const current = part.messageID === session.reply;
    if (part.type === "text" && current && part.time?.end) {
      this.send(session, "text", pick(part, "id", "text"));
    } else if (part.type === "tool" && (current || session.calls.has(part.id))) {
      const call = callOf(part);
      const stage = `${call.status} ${call.child}`;
      if (call.status === "pending" || session.calls.get(part.id) === stage) return;
      if (call.status === "running") session.calls.set(part.id, stage);
      else session.calls.delete(part.id);
      this.send(session, "tool", call);
    }
  }

  event({ type, properties: given }) {
    if (!given?.sessionID) return;
    const session = this.session(given.sessionID);
    switch (type) {
      case "session.created":
      case "session.updated":
        return this.learn(given.info);
      case "message.updated":
        return this.message(session, given.info);
      case "message.part.updated":
        return this.part(session, given.part);
      case "message.part.delta":
        return signIsDue(session) && this.send(session, "streaming");
      case "message.removed":
      case "message.part.removed":
        return this.send(session, "removed");
      case "permission.asked":
        return this.send(session, type, {
          ...pick(given, "id", "permission", "patterns"),
          ...pick(given.tool, "messageID", "callID"),
        });
      case "permission.replied":
        return this.send(session, type, pick(given, "requestID", "reply"));
      case "session.error":
        return given.error && this.send(session, "error", { error: errorOf(given.error) });
      case "session.status":
        if (given.status.type !== "retry") return;
        return this.send(session, "retry", pick(given.status, "message"));
      case "session.idle":
        if (session.parent) session.digests = []; // the translator forgets a finished sub-agent
        return this.send(session, "idle");
    }
  }
}

const Checkrein = async (context) => {
  const recorder = new Recorder(context);
  const hooks = {
    config(settings) {
      recorder.settings = settings;
      const isOurs = (plugin) => `${plugin}`.endsWith("/plugins/checkrein.js");
      recorder.launch.otherPlugins = settings.plugin?.some((plugin) => !isOurs(plugin)) ?? false;
    },
    event: ({ event }) => recorder.event(event),
    // Later plugins may still change a prompt or a history, so both are read when they are used.
    "chat.message"({ sessionID }, prompt) {
      recorder.session(sessionID).prompt = prompt;
    },
    "experimental.chat.messages.transform"(_, { messages }) {
      const id = messages.find(({ info }) => info.sessionID)?.info.sessionID;
      if (id) recorder.session(id).history = messages;
    },
    "chat.params": (request) => recorder.request(request),
    dispose() {
      for (const session of recorder.sessions.values()) {
        if (session.heard) recorder.send(session, "dispose");
      }
    },
  };
  return Object.fromEntries(Object.entries(hooks).map(([name, hook]) => [name, quietly(hook)]));
};
