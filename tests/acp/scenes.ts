// What the editor does and sees in each test of tests/suite/acp.rs, which scripts the model.
// Run as `node build/scenes.js SCENE [ARGUMENT]` in the repository under test.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";

import { Editor, choose, cwd, pxctl, until } from "./editor.js";

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

const uri = (path: string) => pathToFileURL(join(cwd, path)).href;
const isFixed = () => readFileSync("calc.py", "utf8").includes("a + b");
const statuses = (editor: Editor) => editor.calls().map((call) => call.status);

const scenes: Record<string, (argument: string) => Promise<void>> = {
  async edit() {
    const editor = await Editor.withSession();
    assert.equal(await editor.prompt("Fix add."), "end_turn");
    assert.match(editor.text(), /^> note: .*\.git.*\n\nLooking\.Fixed it\.$/s);
    const plan = editor.all("plan")[0]?.entries.map(({ content, status }) => [content, status]);
    assert.deepEqual(plan, [["read", "completed"], ["fix", "in_progress"], ["test", "pending"]]);

    const [read, , edit, bash] = editor.calls();
    const path = join(cwd, "calc.py");
    assert.deepEqual([read?.kind, edit?.kind, bash?.kind], ["read", "edit", "execute"]);
    assert.deepEqual(statuses(editor), ["completed", "completed", "completed", "failed"]);
    assert.deepEqual(read?.locations, [{ path, line: 2 }]);
    const diff = edit?.content?.[0];
    assert.ok(diff?.type === "diff");
    assert.equal(diff.path, path);
    assert.match(diff.oldText ?? "", /a - b/);
    assert.match(diff.newText, /a \+ b/);
    assert.match(JSON.stringify(bash?.content), /oops/);
    await editor.quit();
  },

  async attach() {
    const editor = await Editor.withSession();
    const stop = await editor.prompt(
      "Compare @test_calc.py with ",
      { type: "resource_link", name: "calc.py", uri: uri("calc.py") },
      { type: "resource", resource: { uri: uri("new file.py"), text: "unsaved = 1" } },
      { type: "image", mimeType: "image/png", data: PIXEL },
    );
    assert.equal(stop, "end_turn");
    await assert.rejects(editor.prompt("And?", { type: "image", mimeType: "image/png", data: "AAAA" }), /PNG/);
    await editor.quit();
  },

  async load() {
    const first = await Editor.withSession();
    const { sessionId } = first;
    await first.prompt("Fix add in @calc.py");
    assert.match(first.text(), /Fixed it\.$/);
    await first.agent.request("session/new", { cwd, mcpServers: [] });
    await first.quit();

    const editor = await Editor.start();
    const { sessions } = await editor.agent.request("session/list", { cwd });
    const listed = sessions.map((session) => [session.sessionId, session.title, session.cwd]);
    assert.deepEqual(listed, [[sessionId, "Fix add in @calc.py", cwd]]);
    const elsewhere = { cwd: dirname(cwd), mcpServers: [] };
    assert.deepEqual((await editor.agent.request("session/list", { cwd: elsewhere.cwd })).sessions, []);
    await assert.rejects(editor.agent.request("session/load", { sessionId, ...elsewhere }), /belongs to/);
    const missing = editor.agent.request("session/load", { sessionId: "none", cwd, mcpServers: [] });
    await assert.rejects(missing, { code: -32002 });

    await editor.agent.request("session/load", { sessionId, cwd, mcpServers: [] });
    await editor.drained();
    assert.deepEqual([editor.text("user_message_chunk"), editor.text()], ["Fix add in @calc.py", first.text()]);
    assert.deepEqual(editor.calls(), first.calls());

    execFileSync(pxctl, ["send", sessionId, "From a terminal."], { stdio: "pipe" });
    editor.sessionId = sessionId;
    assert.equal(await editor.prompt("Thanks."), "end_turn");
    assert.deepEqual([editor.text("user_message_chunk"), editor.text()], ["From a terminal.", "Heard.\n\nWelcome."]);
    await editor.quit();
  },

  async plan() {
    const editor = await Editor.withSession();
    const { agent, sessionId } = editor;
    await assert.rejects(agent.request("session/set_mode", { sessionId, modeId: "yolo" }), { code: -32602 });
    await agent.request("session/set_mode", { sessionId, modeId: "plan" });
    assert.equal(await editor.prompt("Fix add."), "end_turn");
    assert.deepEqual([statuses(editor), isFixed()], [["failed", "failed"], false]);

    editor.decide = choose("allow_once");
    assert.equal(await editor.prompt("Plan again."), "end_turn");
    assert.deepEqual(editor.asked.map(({ toolCall }) => toolCall.kind), ["switch_mode", "switch_mode"]);
    assert.match(JSON.stringify(editor.asked[1]?.toolCall.content), /1\. Flip the sign/);
    assert.equal(editor.all("current_mode_update").at(-1)?.currentModeId, "edit");
    assert.deepEqual([statuses(editor), isFixed()], [["completed", "completed"], true]);
    await editor.quit();
  },

  async options() {
    const editor = await Editor.start();
    const { sessionId, configOptions } = await editor.agent.request("session/new", { cwd, mcpServers: [] });
    editor.sessionId = sessionId;
    const values = (options?: { currentValue: unknown }[] | null) => options?.map((option) => option.currentValue);
    const latest = () => values(editor.all("config_option_update").at(-1)?.configOptions);
    const set = async (configId: string, value: string) =>
      values((await editor.agent.request("session/set_config_option", { sessionId, configId, value })).configOptions);
    assert.deepEqual(configOptions?.map((option) => option.id), ["mode", "lane"]);
    await assert.rejects(set("lane", "slow"), { code: -32602 });
    await assert.rejects(set("colour", "red"), { code: -32602 });
    await set("lane", "max");
    assert.deepEqual(await set("mode", "plan"), ["plan", "max"]);

    editor.decide = choose("allow_once");
    await editor.prompt("Fix add.");
    assert.deepEqual(latest(), ["edit", "max"]);
    const [first, second] = editor.all("usage_update");
    assert.ok(first && second && 0 < first.used && first.used < second.used && second.used < second.size);
    assert.ok(first.cost?.currency === "USD" && first.cost.amount < (second.cost?.amount ?? 0));
    await editor.prompt("/lane fast");
    assert.deepEqual(latest(), ["edit", "fast"]);
    await editor.quit();
  },

  async skill() {
    const editor = await Editor.withSession();
    const offered = editor.all("available_commands_update")[0]?.availableCommands.at(-1);
    assert.deepEqual([offered?.name, offered?.description], ["cut-release", "Cuts a release"]);
    assert.equal(await editor.prompt("/cut-release 1.2"), "end_turn");
    await editor.quit();
  },

  async permit() {
    const editor = await Editor.withSession();
    await editor.prompt("Once.");
    assert.equal(editor.asked[0]?.toolCall.toolCallId, editor.calls()[0]?.toolCallId);
    assert.match(JSON.stringify(editor.asked[0]?.toolCall.content), /echo ran/);
    assert.deepEqual([statuses(editor), existsSync("marks")], [["failed"], false]);

    editor.decide = choose("allow_always");
    await editor.prompt("Twice.");
    assert.deepEqual([editor.asked.length, readFileSync("marks", "utf8")], [2, "ran\nran\n"]);
    await editor.quit();
  },

  async commands() {
    const editor = await Editor.withSession();
    const names = editor.all("available_commands_update")[0]?.availableCommands.map(({ name }) => name);
    assert.ok(names?.includes("rewind") && !names.includes("quit"));
    await editor.prompt("/plan");
    assert.deepEqual(editor.all("current_mode_update").map(({ currentModeId }) => currentModeId), ["plan"]);
    await editor.prompt("/plan");
    await assert.rejects(editor.prompt("/nonsense"), /no command \/nonsense/);

    editor.decide = choose("allow_once");
    await editor.prompt("/lane think");
    await editor.prompt("Fix add.");
    assert.equal(editor.text("agent_thought_chunk"), "The sign is wrong. Now it is right.");
    await editor.prompt("/diff");
    assert.match(editor.text(), /^```diff\n[^]*\n\+ +return a \+ b\n/);
    await editor.prompt("/cost");
    assert.match(editor.text(), /\$0\.\d+/);

    editor.decide = choose("reject_once");
    await editor.prompt("/rewind");
    assert.deepEqual([editor.text(), isFixed()], ["Nothing was rewound.", true]);
    editor.decide = choose("allow_once");
    await editor.prompt("/rewind");
    assert.equal(isFixed(), false);
    await editor.quit();
  },

  async mcp(server) {
    const env = [{ name: "GREETING", value: "from the editor" }];
    const editor = await Editor.withSession([{ name: "demo", command: "python3", args: [server], env }]);
    editor.decide = choose("allow_once");
    await editor.prompt("Ask the server.");
    assert.match(JSON.stringify(editor.calls()[0]?.content), /from the editor/);
    await editor.quit();
  },

  async cancelTool() {
    const editor = await Editor.withSession();
    const answer = editor.prompt("Wait.");
    await until(() => existsSync("pid"));
    await editor.cancel();
    assert.equal(await answer, "cancelled");
    assert.deepEqual(statuses(editor), ["failed"]);
    assert.ok(editor.endedWithAnswer());

    // With no prompt under way, a cancel is for nothing, and least of all for the next one.
    await editor.cancel();
    assert.deepEqual([await editor.prompt("Go on."), editor.text()], ["end_turn", "Back."]);
    await editor.quit();
  },

  async cancelPermission() {
    const editor = await Editor.withSession();
    const behaviours: Editor["decide"][] = [
      () => editor.cancel().then(() => ({ outcome: { outcome: "cancelled" } })),
      () => editor.cancel().then(() => new Promise(() => {})),
      (request) => editor.cancel().then(() => choose("allow_once")(request)),
    ];
    for (const behaviour of behaviours) {
      editor.decide = behaviour;
      assert.equal(await editor.prompt("Try."), "cancelled");
      assert.deepEqual(statuses(editor), ["failed"]);
    }
    await editor.quit();
    assert.ok(editor.endedWithAnswer() && !existsSync("marks"));
  },

  async cancelReply() {
    const editor = await Editor.withSession();
    const answer = editor.prompt("Speak.");
    await until(() => editor.text().includes("Word"));
    await editor.cancel();
    assert.equal(await answer, "cancelled");
    const [hasty] = await Promise.all([editor.prompt("Again."), editor.cancel()]);
    assert.equal(hasty, "cancelled");
    await editor.quit();
    assert.ok(editor.endedWithAnswer());
  },

  async limits() {
    const editor = await Editor.withSession();
    await editor.prompt("/budget 0.000001");
    assert.equal(await editor.prompt("Hello."), "max_tokens");
    assert.match(editor.text(), /\/budget USD/);
    await editor.prompt("/budget 1");
    await assert.rejects(editor.prompt("Hello."), { code: -32603, message: /balance/i });
    assert.deepEqual([await editor.prompt("Hello."), editor.text()], ["end_turn", "Hi."]);
    await editor.quit();
  },

  async noKey() {
    const editor = await Editor.start();
    const ask = async () => {
      editor.sessionId = (await editor.agent.request("session/new", { cwd, mcpServers: [] })).sessionId;
      return editor.prompt("Hello.");
    };
    await assert.rejects(ask(), { code: -32000, message: /hint: .*pxctl login/ });
    execFileSync(pxctl, ["login"], { input: process.env.LATER_KEY, stdio: "pipe" });
    await editor.agent.request("authenticate", { methodId: "login" });
    assert.equal(await ask(), "end_turn");
    await editor.quit();
  },

  async leaveAtRest(signal) {
    const editor = await Editor.withSession();
    await editor.prompt("Serve.");
    await until(() => existsSync("pid"));
    await editor.quit(signal === "SIGTERM" ? signal : undefined);
  },

  async restart() {
    const editor = await Editor.withSession();
    await editor.prompt("One.");
    execFileSync(pxctl, ["daemon", "stop"], { stdio: "pipe" });
    assert.deepEqual([await editor.prompt("Two."), editor.text()], ["end_turn", "Second."]);
    execFileSync(pxctl, ["daemon", "stop"], { stdio: "pipe" });
    await editor.quit();
  },

  async close() {
    const editor = await Editor.withSession();
    const answers = Promise.all([editor.prompt("Wait."), editor.prompt("In line.")]);
    await until(() => existsSync("pid"));
    await editor.agent.request("session/close", { sessionId: editor.sessionId });
    assert.deepEqual(await answers, ["cancelled", "cancelled"]);
    await assert.rejects(editor.prompt("Still there?"), /not open/);
    await editor.quit();
  },

  async leaveAtWork() {
    const editor = await Editor.withSession();
    const answer = editor.prompt("Wait.");
    await until(() => existsSync("pid"));
    await editor.quit();
    assert.equal(await answer, "cancelled");
  },
};

const [name = "", argument = ""] = process.argv.slice(2);
const scene = scenes[name];
assert.ok(scene, `there is no scene ${name}`);
setTimeout(() => assert.fail("the scene hangs"), 240_000).unref();
await scene(argument);
