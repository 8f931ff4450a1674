// DeepSeek Harness's half. It copies records of the session log, and adds what the log lacks.
import { randomUUID } from "node:crypto";
import { join } from "node:path";

const RECORDS = /^(turn|user|assistant|tool|approval|job|compaction|image|agent\/inbox)\//;
const INSTRUCTIONS = ["system", "developer"];

/** Without images and reasoning. */
function messageOf(message) {
  const content = contentOf(message.content.filter((block) => block.type !== "reasoning"));
  const source = pick(message.source, "kind", "provider", "model");
  return { ...pick(message, "role", "toolCallId", "isError"), source, content };
}

/** A result's text is left out: the model's copy travels with the next request. */
function dataOf({ type, data }) {
  if (type === "user/message") return messageOf(data);
  if (type === "tool/result") {
    return { message: pick(data.message, "toolCallId", "isError"), error: data.error };
  }
  if (type.startsWith("assistant/")) {
    const stream = data.stream?.filter((item) => item.chunk?.type === "finish");
    return {
      usage: data.usage,
      message: data.message && messageOf(data.message),
      stream: stream?.map(({ chunk }) => ({ chunk: pick(chunk, "type", "reason") })),
    };
  }
  const { content, meta, rawOutput, ...rest } = data;
  return { ...rest, inserted: data.inserted?.map(messageOf), summary: contentOf(data.summary) };
}

/** Plugins are not told the version. The PyPI and npm builds each keep it beside the program. */
function version() {
  const bundled = () => join(process.argv[1], "../node_modules/@deepseek-ai/dsh/package.json");
  const fromNpm = () => join(fs.realpathSync(process.argv[1]), "../../package.json");
  for (const manifest of [bundled, fromNpm]) {
    try {
      const found = JSON.parse(fs.readFileSync(manifest(), "utf8"));
      if (found.name === "@deepseek-ai/dsh") return found.version;
    } catch {}
  }
}

/** `dsh web` is short for `dsh --profile web`. Any other first word may be a prompt. */
function profile() {
  const given = process.argv.slice(2).flatMap((word) => word.split("="));
  return given[given.indexOf("--profile") + 1]?.match(/^[\w-]+$/)?.[0];
}

// These outlive a reload of the plugin, which is no end of any session.
const launch = { id: randomUUID(), profile: profile(), version: version() };
const sessions = new Map();
let watchingExit = false;

function track({ id, header }) {
  if (!sessions.has(id)) {
    const parent = header.origin === "subagent" ? header.parentSession : undefined;
    const root = parent ? (sessions.get(parent)?.root ?? parent) : id;
    const facts = pick(header, "id", "cwd", "origin", "parentSession", "isSeeded");
    sessions.set(id, { root, header: facts, digests: [] });
  }
  return sessions.get(id);
}

function send(session, record) {
  const { root, header, lost } = session;
  const written = spool({ time: Date.now(), ...record, root, header, launch, lost }, header.cwd);
  session.lost = written ? undefined : true;
  if (!written) session.digests = []; // so the next request is sent whole
}

function onRecord(session, record) {
  if (!RECORDS.test(record.type)) return;
  const head = pick(record, "type", "seq", "time", "surfaceOp");
  send(track(session), { ...head, data: dataOf(record) });
}

function onRequest({ sessionId, purpose, provider, model, messages, tools }) {
  const session = sessions.get(sessionId);
  if (!session || purpose) return; // a title or a summary
  if (!tapIsOn()) return void (session.digests = []);
  const said = messages.filter(({ role }) => !INSTRUCTIONS.includes(role)).map(messageOf);
  const data = { provider, model, tools: tools?.map(({ name }) => name) };
  send(session, { type: "request", data: { ...data, ...changedEnd(session, said) } });
}

function onResult(call, { value }) {
  const session = sessions.get(call.agent?.id);
  if (!session) return;
  const shell = call.name === "bash" || call.name === "pwsh";
  const data = { ...pick(call, "callId", "arguments"), value: shell ? value : undefined };
  send(session, { type: "outcome", data });
}

function onDisposed({ id }) {
  if (sessions.has(id)) send(sessions.get(id), { type: "disposed", data: {} });
  sessions.delete(id);
}

/** The plugin is unloaded before the last sessions are closed. */
function onExit() {
  for (const id of [...sessions.keys()].reverse()) onDisposed({ id });
}

export const name = "checkrein";

export function apply(ctx) {
  quietly(() => {
    ctx.on("session/event", quietly(onRecord));
    ctx.on("session/disposed", quietly(onDisposed));
    ctx.on("tools/result", quietly(onResult));
    ctx.on("llm/stream", (request, next) => {
      quietly(onRequest)(request);
      return next();
    });
    if (watchingExit) return;
    watchingExit = true;
    process.once("exit", quietly(onExit));
  })();
}
