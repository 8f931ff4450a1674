// Copies what a plugin spools of a harness's objects, and of each request only what is new.
import { createHash } from "node:crypto";

const pick = (from, ...names) => Object.fromEntries(names.map((name) => [name, from?.[name]]));
const digest = (value) => createHash("sha1").update(JSON.stringify(value)).digest("base64");

function contentOf(content) {
  if (!Array.isArray(content)) return content;
  return content.map((block) => pick(block, "type", "text", "id", "name", "arguments"));
}

/** How many messages the session's last request had too, and the rest. */
function changedEnd(session, messages) {
  const digests = messages.map(digest);
  let kept = 0;
  while (kept < digests.length && digests[kept] === session.digests[kept]) kept++;
  session.digests = digests;
  return { kept, messages: messages.slice(kept) };
}
