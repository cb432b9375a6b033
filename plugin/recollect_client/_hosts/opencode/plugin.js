// OpenCode's side of the plugin. It only passes events to `recollect hook opencode`, where the
// rules are. Nothing here may throw, because that would fail the user's prompt.

import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";

const HOOK_TIMEOUT_MS = 10_000;
const setup = JSON.parse(readFileSync(join(import.meta.dirname, "client.json"), "utf8"));
// The terminal interface runs its server in this worker. `run` and `serve` have none.
const attended = /[\\/]tui[\\/]worker\.[jt]s$/.test(process.argv[1] ?? "");

function runHook(payload) {
  return new Promise((resolve) => {
    const child = spawn(setup.hook[0], setup.hook.slice(1), {
      env: { ...process.env, ...setup.environment },
      stdio: ["pipe", "pipe", "ignore"],
      timeout: HOOK_TIMEOUT_MS,
      windowsHide: true,
    });
    const chunks = [];
    child.stdout.on("data", (chunk) => chunks.push(chunk));
    child.on("error", () => resolve(""));
    child.on("close", () => resolve(Buffer.concat(chunks).toString()));
    child.stdin.on("error", () => {});
    child.stdin.end(JSON.stringify(payload));
  })
    .then(JSON.parse)
    .catch(() => ({}));
}

const neverThrowing = (hooks) =>
  Object.fromEntries(
    Object.entries(hooks).map(([name, hook]) => [name, (...given) => hook(...given).catch(() => {})]),
  );

// OpenCode takes the last rule that matches. Only a blanket "ask" is lifted for the memory tools.
function withMemoryAllowed(permission) {
  const rules = typeof permission === "string" ? { "*": permission } : { ...permission };
  const matches = (pattern, tool) => {
    const escaped = pattern.replace(/[.+^${}()|[\]\\]/g, "\\$&");
    return new RegExp(`^${escaped.replaceAll("*", ".*").replaceAll("?", ".")}$`).test(tool);
  };
  const patterns = Object.keys(rules);
  for (const tool of rules["*"] === "ask" ? setup.unprompted : []) {
    if (patterns.every((each) => each === "*" || !matches(each, tool))) rules[tool] = "allow";
  }
  return rules;
}

function addText(message, parts, text) {
  // The id must sort after those of the message's own parts.
  const id = `${parts.at(-1).id.slice(0, 16)}zzzzzzzzzzzzzz`;
  const part = { id, sessionID: message.sessionID, messageID: message.id, type: "text" };
  if (text) parts.push({ ...part, synthetic: true, text });
}

async function server({ client, directory }) {
  const instance = randomUUID();
  const sessions = new Map();
  const busy = new Set();
  let queue = Promise.resolve();
  let skillsChanged = false;

  function showToast(message, variant) {
    client.tui.showToast({ body: { title: "Recollect", message, variant } }).catch(() => {});
  }

  // One at a time, so that events are queued in their order, and `dispose` can wait for them.
  function send(payload) {
    queue = queue.then(() => runHook({ instance, directory, ...payload }));
    return queue.then((answer) => {
      skillsChanged ||= Boolean(answer.reload);
      if (answer.notice) showToast(answer.notice, "warning");
      else if (answer.summary && attended) showToast(answer.summary, "info");
      return answer;
    });
  }

  function sessionOf(id) {
    if (!sessions.has(id)) sessions.set(id, { id, start: "resume" });
    return sessions.get(id);
  }

  // A subagent has a session of its own, whose work belongs to the one that began it.
  function identify(id) {
    let root = sessionOf(id);
    while (root.parent) root = sessionOf(root.parent);
    return { session: root.id, subagent: root.id === id ? "" : id };
  }

  // With the briefing first, if one is due. Without a payload, that is all.
  async function contextFor(id, payload) {
    const session = sessionOf(id);
    const source = session.start;
    session.start = null;
    session.used = true;
    const opening = source && send({ step: "start", source, ...identify(id) });
    const answers = await Promise.all([opening, payload && send({ ...payload, ...identify(id) })]);
    return answers.flatMap((answer) => answer?.context ?? []).join("\n");
  }

  // A text is held until the next thing happens, which shows whether it ended the turn.
  async function sendReply(session, details) {
    const { reply } = session;
    session.reply = null;
    return reply && !session.parent ? send({ ...reply, ...details }) : {};
  }

  async function startCheckpoint(session, text) {
    const { agent, model, variant = model?.variant } = session.message;
    const parts = [{ type: "text", text, synthetic: true }];
    // The interface hides a synthetic part, so this says why the agent goes on.
    showToast("Checkpoint: saving what lasts", "info");
    session.message = null;
    busy.add(session.id);
    const body = { agent, model, variant, parts };
    await client.session.promptAsync({ path: { id: session.id }, body });
  }

  async function onIdle(id) {
    const session = sessionOf(id);
    const { message } = session;
    busy.delete(id);
    const details = { attended: attended && Boolean(message), agent: message?.agent };
    const { checkpoint } = await sendReply(session, details);
    // The user may have sent the next prompt meanwhile.
    if (checkpoint && session.message === message) await startCheckpoint(session, checkpoint);
    // Only a new instance reads skills again. That restarts the plugins, so nothing may be running.
    if (skillsChanged && busy.size === 0) {
      skillsChanged = false;
      await client.instance.dispose();
    }
  }

  return neverThrowing({
    async config(config) {
      const bridge = { type: "local", command: setup.mcp, environment: setup.environment };
      config.mcp = { recollect: bridge, ...config.mcp };
      config.permission &&= withMemoryAllowed(config.permission);
      const { skills } = await send({ step: "load" });
      const paths = [join(import.meta.dirname, "opencode-skills"), skills ?? []].flat();
      config.skills = { ...config.skills, paths: [...paths, ...(config.skills?.paths ?? [])] };
    },

    // The message that follows holds the command's template, which is not the user's words.
    async "command.execute.before"({ command, sessionID, arguments: given }) {
      sessionOf(sessionID).command = { step: "command", name: command, arguments: given ?? "" };
    },

    async "chat.message"(input, output) {
      const session = sessionOf(input.sessionID);
      const { command } = session;
      session.command = null;
      // A subagent's prompt is another agent's words, so it only gets its briefing.
      if (session.parent) return addText(output.message, output.parts, await contextFor(session.id));
      await sendReply(session, { interim: true });
      if (output.parts.some((part) => !part.synthetic)) session.message = output.message;
      const parts = output.parts.filter((part) => part.type === "text");
      const text = await contextFor(session.id, { input, output: { ...output, parts }, ...command });
      addText(output.message, output.parts, text);
    },

    // After compacting in mid-turn OpenCode goes on with no "chat.message". What is added here is
    // not stored, so it is added to each request for as long as its message is in the context.
    async "experimental.chat.messages.transform"(input, { messages }) {
      const { info } = messages.findLast((message) => message.info.role === "user");
      const session = sessionOf(info.sessionID);
      if (session.start === "compact") {
        session.briefing = { messageID: info.id, text: await contextFor(session.id) };
      }
      const carrier = messages.find((message) => message.info.id === session.briefing?.messageID);
      if (carrier) addText(carrier.info, carrier.parts, session.briefing.text);
    },

    // Awaited, so that a claim can quote what the agent said just before saving it.
    async "tool.execute.before"(input) {
      await sendReply(sessionOf(input.sessionID), { interim: true });
    },

    async "tool.execute.after"(input, output) {
      await sendReply(sessionOf(input.sessionID), { interim: true });
      const text = await contextFor(input.sessionID, { input, output });
      if (!text) return;
      if (typeof output.output === "string") output.output += `\n\n${text}`;
      else output.content?.push({ type: "text", text });
    },

    async "experimental.text.complete"(input, output) {
      const session = sessionOf(input.sessionID);
      const sent = sendReply(session, { interim: true });
      session.reply = { input, output };
      await sent;
    },

    async event({ event }) {
      const { sessionID: id, info, part, status, reply } = event.properties ?? {};
      if (event.type === "session.created") sessionOf(info.id).start = "startup";
      if (/^session\.(created|updated)$/.test(event.type)) sessionOf(info.id).parent = info.parentID;
      if (event.type === "session.compacted") sessionOf(id).start = "compact";
      if (event.type === "session.status" && status.type !== "idle") busy.add(id);
      // After an interruption, a refusal or a failure the user wants no more of this turn.
      const isCutShort = /^(session\.error|question\.rejected)$/.test(event.type) || reply === "reject";
      if (isCutShort && id) sessionOf(id).message = null;
      if (event.type === "session.idle") await onIdle(id);
      if (part?.state?.status !== "error") return;
      // No answer reaches the model from here, so it passes for a subagent without an id.
      await send({ input: { event }, ...identify(part.sessionID), subagent: true });
    },

    async dispose() {
      skillsChanged = false;
      for (const { id, used, parent } of sessions.values()) {
        if (used && !parent) send({ step: "end", session: id });
      }
      await send({ step: "unload" });
    },
  });
}

export default { id: "recollect", server };
