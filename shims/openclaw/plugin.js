// OpenClaw's half. It uses no hook that can block a run or a tool call, and returns nothing.
import { randomUUID } from "node:crypto";

// After every other plugin, so that a message is seen as it will be stored.
const LAST = { priority: -1_000_000 };
const DIAGNOSTICS = ["model.call.completed", "model.call.error", "exec.process.completed"];
// A Gateway lives for months. A forgotten session only costs sending its history once more.
const REMEMBERED_SESSIONS = 1000;

/** What the model gets of a message, without images and reasoning. */
function messageOf(message) {
  return {
    ...pick(message, "role", "toolCallId", "isError", "stopReason", "summary", "provenance"),
    ...pick(message, "model", "openclawDeliveryMirror"), // which tell OpenClaw's own messages
    content: contentOf(message.content),
  };
}

/** What a tool did. A file's content is only in the model's copy, which is not spooled twice. */
function detailsOf(details) {
  return pick(
    details,
    ...["status", "exitCode", "exitSignal", "exitReason", "failureKind", "timedOut"],
    ...["aggregated", "sessionId", "startedAt", "deniedReason", "reason"],
  );
}

class Recorder {
  sessions = new Map(); // by key: most events carry no session id

  constructor(version) {
    const has = (word) => process.argv.includes(word);
    const oneShot = has("agent") && (has("--local") || has("exec"));
    this.launch = { id: randomUUID(), version, oneShot };
  }

  /** A key outlives its session: a reset gives it a new id. */
  session({ sessionKey, sessionId, workspaceDir }) {
    const key = sessionKey ?? sessionId;
    let session = this.sessions.get(key);
    if (sessionId && session?.id !== sessionId) session = { id: sessionId, digests: [] };
    if (!session) return undefined;
    session.folder = workspaceDir ?? session.folder;
    this.sessions.delete(key);
    this.sessions.set(key, session);
    if (this.sessions.size > REMEMBERED_SESSIONS) {
      this.sessions.delete(this.sessions.keys().next().value);
    }
    return session;
  }

  /** After a failure the next event says that there is a gap, and the history is sent whole. */
  send(session, type, fields) {
    if (!session) return;
    const envelope = { session: session.id, launch: this.launch, lost: session.lost };
    const written = spool({ type, at: Date.now(), ...fields, ...envelope }, session.folder);
    session.lost = written ? undefined : true;
    if (!written) session.digests = [];
  }

  attempt(event, context) {
    const session = this.session(context);
    if (!session) return;
    // The runtime's own notes are instructions that last for one request.
    const history = event.historyMessages.filter((one) => !one.details?.runtimeContextCarrier);
    this.send(session, "attempt", {
      ...pick(event, "runId", "provider", "model", "prompt"),
      ...pick(context, "workspaceDir", "trigger", "agentId"),
      ...changedEnd(session, history.map(messageOf)),
    });
  }

  message({ message }, context) {
    if (message.details?.runtimeContextCarrier) return;
    const reply = pick(message, "usage", "responseId", "responseModel", "errorMessage");
    if (reply.usage) reply.usage = pick(reply.usage, "input", "output", "cacheRead", "cacheWrite");
    this.send(this.session(context), "message", { message: { ...messageOf(message), ...reply } });
  }

  toolEnded(event, context) {
    this.send(this.session(context), "tool.ended", {
      ...pick(event, "runId", "toolCallId", "toolName", "params", "error"),
      details: detailsOf(event.result?.details),
    });
  }

  agentEvent(event) {
    const { stream, data, runId } = event;
    const send = (type, ...names) =>
      this.send(this.session(event), type, { runId, ...pick(data, ...names) });
    if (stream === "tool" && data.phase === "start") {
      send("tool.started", "toolCallId", "name", "args");
    } else if (stream === "compaction") {
      send("compaction", "phase", "completed", "outcome");
    } else if (stream === "lifecycle" && data.phase !== "model") {
      const names = ["phase", "startedAt", "stopReason", "aborted", "error", "terminalReply"];
      send("lifecycle", ...names, "executionSettled", "livenessState", "yielded", "timeoutPhase");
    }
  }

  diagnostic(event) {
    if (!DIAGNOSTICS.includes(event.type)) return;
    this.send(this.session({ sessionKey: event.sessionKey }), event.type, {
      ...pick(event, "runId", "callId", "provider", "model", "api", "errorCategory"),
      ...pick(event, "outcome", "durationMs", "commandLength", "exitCode", "exitSignal"),
      ...pick(event, "timedOut", "failureKind"),
      usage: event.usage && pick(event.usage, "input", "output", "cacheRead", "cacheWrite"),
      at: event.ts,
    });
  }

  hooks() {
    const copy = (type, ...names) => (event, context) =>
      this.send(this.session(context), type, pick(event, ...names));
    return {
      llm_input: (event, context) => this.attempt(event, context),
      model_call_started: copy("request", "runId", "callId", "provider", "model", "api"),
      model_call_ended: copy("response", "runId", "callId", "outcome", "errorCategory"),
      before_message_write: (event, context) => this.message(event, context),
      after_tool_call: (event, context) => this.toolEnded(event, context),
      after_compaction: copy("compacted", "compactedCount"),
    };
  }

  subscribe(api) {
    api.runtime.events.onAgentEvent(quietly((event) => this.agentEvent(event)));
    process.once("exit", quietly(() => this.exit()));
    // Imported late, so that a version without this module still loads the plugin.
    return import("openclaw/plugin-sdk/diagnostic-runtime").then((feed) => {
      const listener = quietly((event) => this.diagnostic(event));
      feed.onInternalDiagnosticEvent(listener, { include: DIAGNOSTICS });
    });
  }

  exit() {
    for (const session of this.sessions.values()) this.send(session, "exit");
  }
}

export default {
  id: "checkrein",
  register: quietly((api) => {
    if (api.registrationMode === "cli-metadata") return;
    // One process loads and registers a plugin several times.
    const shared = Symbol.for("checkrein.recorder");
    const first = !globalThis[shared];
    const recorder = (globalThis[shared] ??= new Recorder(api.runtime.version));
    for (const [name, hook] of Object.entries(recorder.hooks())) api.on(name, quietly(hook), LAST);
    return first ? recorder.subscribe(api) : undefined;
  }),
};
