// Pi's half. It returns nothing from a handler, since a value could change the run, and it handles
// no signal, since that would change how Pi exits.
import { randomUUID } from "node:crypto";
import { dirname } from "node:path";

// Names the call under way to a Pi that an extension's tool starts as a sub-agent.
const PARENT = "CHECKREIN_PI_PARENT";
const BUILT_IN = new Set(["bash", "powershell", "read", "edit", "write", "grep", "find", "ls"]);

/** What Pi builds a message's share of a request from, without images and reasoning. */
function messageOf(message) {
  return {
    ...pick(message, "role", "stopReason", "toolCallId", "isError", "summary"),
    ...pick(message, "command", "output", "excludeFromContext"),
    content: contentOf(message.content),
  };
}

/** Each message with the results that follow it, the tools' names, and the instructions files. */
function requestOf(messages) {
  const groups = [];
  let tools = [];
  let files = "";
  for (const message of messages) {
    if (message.role === "system") {
      const sections = message.sections ?? {};
      if ("project_context" in sections) files = sections.project_context ?? "";
      const added = (message.toolsAdded ?? []).map(({ name }) => name);
      const gone = [...added, ...(message.toolsRemoved ?? []).map(({ name }) => name)];
      tools = [...tools.filter((name) => !gone.includes(name)), ...added];
    } else if (message.role === "toolResult" && groups.length) {
      groups.at(-1).push(messageOf(message));
    } else groups.push([messageOf(message)]);
  }
  return { groups, tools, files };
}

/** Extensions are not told the version, and importing Pi's package by name could fail. */
function version() {
  for (const program of [process.argv[1], process.execPath]) {
    try {
      for (let at = dirname(fs.realpathSync(program)); at !== dirname(at); at = dirname(at)) {
        if (!fs.existsSync(`${at}/package.json`)) continue;
        const manifest = JSON.parse(fs.readFileSync(`${at}/package.json`, "utf8"));
        if (manifest.piConfig) return manifest.version;
      }
    } catch {}
  }
}

function inheritedParent() {
  try {
    const parent = JSON.parse(process.env[PARENT]);
    if (parent.pid === process.ppid) return parent;
  } catch {}
}

class Recorder {
  launch = { id: randomUUID(), version: version() };
  parent = inheritedParent();
  digests = [];
  calls = new Map(); // the open ones, with the arguments that the model sent
  delegating = new Set();

  send(ctx, type, fields) {
    const session = pick(ctx.sessionManager.getHeader(), "id", "timestamp");
    const launch = { ...this.launch, mode: ctx.mode, directory: ctx.cwd };
    this.root = this.parent?.root ?? session;
    const from = { root: this.root, session: session.id, parent: this.parent?.session, launch };
    const event = { type, at: Date.now(), ...from, lost: this.lost || undefined, ...fields };
    this.lost = !spool(event, ctx.cwd);
    if (this.lost) this.digests = []; // so the next request is sent whole
  }

  /** No event announces that an entry was withdrawn from the context or replaced. */
  sendEdits(ctx) {
    const session = ctx.sessionManager;
    const edits = [];
    let entry = session.getLeafEntry();
    for (; entry && entry.id !== this.leaf; entry = session.getEntry(entry.parentId)) {
      if (entry.type === "context_edit") edits.push(session.getEntry(entry.targetId));
    }
    this.leaf = session.getLeafId();
    for (const target of edits) this.send(ctx, "edit", { target: target?.message?.timestamp });
  }

  session_start(_, ctx) {
    this.leaf = ctx.sessionManager.getLeafId();
  }

  context_with_system({ messages }, ctx) {
    if (!tapIsOn()) return void (this.digests = []);
    this.sendEdits(ctx);
    const { groups, tools, files } = requestOf(messages);
    const { kept } = changedEnd(this, groups);
    const changed = kept && files === this.files ? {} : { files };
    this.files = files;
    const model = { ...pick(ctx.model, "api", "provider"), model: ctx.model?.id };
    this.send(ctx, "request", { ...model, ...changed, tools, kept, groups: groups.slice(kept) });
  }

  message_update(_, ctx) {
    if (signIsDue(this)) this.send(ctx, "streaming");
  }

  message_end({ message }, ctx) {
    if (!["user", "assistant", "custom"].includes(message.role)) return;
    const facts = pick(message, "timestamp", "usage", "errorMessage", "durationMs");
    const origin = pick(message, "provider", "model", "responseModel", "responseId");
    this.send(ctx, "message", { message: { ...messageOf(message), ...facts, ...origin } });
  }

  tool_execution_start(event, ctx) {
    this.calls.set(event.toolCallId, { sent: JSON.stringify(event.args) });
    this.send(ctx, "tool.started", pick(event, "toolCallId", "toolName", "args", "parentToolCallId"));
    if (BUILT_IN.has(event.toolName) || this.lost) return;
    if (!this.delegating.size) this.outerParent = process.env[PARENT];
    this.delegating.add(event.toolCallId);
    const session = ctx.sessionManager.getSessionId();
    process.env[PARENT] = JSON.stringify({ root: this.root, session, pid: process.pid });
  }

  tool_result({ toolCallId, input }) {
    const call = this.calls.get(toolCallId);
    if (call && JSON.stringify(input) !== call.sent) call.rewritten = input;
  }

  tool_execution_end({ toolCallId, toolName, result, isError, durationMs }, ctx) {
    if (this.delegating.delete(toolCallId) && !this.delegating.size) {
      if (this.outerParent === undefined) delete process.env[PARENT];
      else process.env[PARENT] = this.outerParent;
    }
    const { rewritten } = this.calls.get(toolCallId) ?? {};
    this.calls.delete(toolCallId);
    const shell = toolName === "bash" || toolName === "powershell";
    this.send(ctx, "tool.ended", {
      ...{ toolCallId, isError, durationMs, rewritten, terminate: result?.terminate },
      content: isError ? contentOf(result?.content) : undefined,
      details: { truncation: pick(result?.details?.truncation, "truncated", "totalBytes") },
      raw: shell ? result?.structuredContent : undefined,
    });
  }

  session_compact({ compactionEntry }, ctx) {
    this.send(ctx, "compaction", pick(compactionEntry, "id", "summary", "usage"));
  }

  session_tree(_, ctx) {
    this.leaf = ctx.sessionManager.getLeafId();
    this.send(ctx, "rewind");
  }

  agent_settled({ aborted }, ctx) {
    this.sendEdits(ctx);
    this.send(ctx, "settled", { aborted });
  }

  session_shutdown({ reason }, ctx) {
    if (this.root) this.send(ctx, "shutdown", { reason });
  }
}

const EVENTS = `session_start context_with_system message_update message_end tool_execution_start
  tool_result tool_execution_end session_compact session_tree agent_settled session_shutdown`;

export default quietly((pi) => {
  const recorder = new Recorder();
  for (const name of EVENTS.split(/\s+/)) pi.on(name, quietly(recorder[name].bind(recorder)));
});
