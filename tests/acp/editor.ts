// An editor on the official SDK, which also keeps every line that the agent writes.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { Readable, Writable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";

import * as acp from "@agentclientprotocol/sdk";

type Kind = acp.SessionUpdate["sessionUpdate"];
type Update<K extends Kind> = Extract<acp.SessionUpdate, { sessionUpdate: K }>;
type Decide = (request: acp.RequestPermissionRequest) => acp.MaybePromise<acp.RequestPermissionResponse>;

export const pxctl = process.env.PXCTL ?? "pxctl";
export const cwd = process.cwd();

export class Editor {
  readonly process = spawn(pxctl, ["acp"], { stdio: ["pipe", "pipe", "inherit"] });
  readonly agent: acp.ClientContext;
  readonly asked: acp.RequestPermissionRequest[] = [];
  /** Since the latest prompt. */
  updates: acp.SessionUpdate[] = [];
  decide: Decide = choose("reject_once");
  sessionId = "";
  private readonly lines: string[] = [];
  private readonly closed = once(this.process, "close");
  private accepted = 0;

  private constructor() {
    const { stdin, stdout } = this.process;
    createInterface(stdout).on("line", (line) => this.lines.push(line));
    const stream = acp.ndJsonStream(Writable.toWeb(stdin), Readable.toWeb(stdout) as ReadableStream<Uint8Array>);
    this.agent = acp
      .client({ name: "suite" })
      .onNotification("session/update", ({ params }) => {
        this.accepted += 1;
        this.updates.push(params.update);
      })
      .onRequest("session/request_permission", ({ params }) => {
        this.asked.push(params);
        return this.decide(params);
      })
      .connect(stream).agent;
  }

  static async start(): Promise<Editor> {
    const editor = new Editor();
    const hello = await editor.agent.request("initialize", { protocolVersion: acp.PROTOCOL_VERSION });
    assert.equal(hello.protocolVersion, acp.PROTOCOL_VERSION);
    assert.ok(hello.agentCapabilities?.loadSession && hello.agentCapabilities.sessionCapabilities?.list);
    return editor;
  }

  static async withSession(mcpServers: acp.McpServer[] = []): Promise<Editor> {
    const editor = await Editor.start();
    editor.sessionId = (await editor.agent.request("session/new", { cwd, mcpServers })).sessionId;
    await until(() => editor.all("available_commands_update").length > 0);
    return editor;
  }

  async prompt(...blocks: (string | acp.ContentBlock)[]): Promise<acp.StopReason> {
    this.updates = [];
    const prompt = blocks.map((block) => (typeof block === "string" ? { type: "text" as const, text: block } : block));
    const { stopReason } = await this.agent.request("session/prompt", { sessionId: this.sessionId, prompt });
    await this.drained();
    return stopReason;
  }

  cancel(): Promise<void> {
    return this.agent.notify("session/cancel", { sessionId: this.sessionId });
  }

  /** Waits for the SDK to hand over each update that was written. It drops those that break the schema. */
  drained(): Promise<void> {
    return until(() => this.accepted === this.frames().filter((frame) => frame.method === "session/update").length);
  }

  all<K extends Kind>(kind: K): Update<K>[] {
    return this.updates.filter((update): update is Update<K> => update.sessionUpdate === kind);
  }

  text(kind: "agent_message_chunk" | "agent_thought_chunk" | "user_message_chunk" = "agent_message_chunk"): string {
    return this.all(kind)
      .map(({ content }) => (content.type === "text" ? content.text : ""))
      .join("");
  }

  /** Each tool call as it stands after its updates. */
  calls(): acp.ToolCall[] {
    const changes = this.all("tool_call_update");
    return this.all("tool_call").map((call) =>
      Object.assign({}, call, ...changes.filter(({ toolCallId }) => toolCallId === call.toolCallId)),
    );
  }

  /** Closes stdin, unless given a signal. Checks the exit, and all that went over stdout. */
  async quit(signal?: NodeJS.Signals): Promise<void> {
    if (signal) this.process.kill(signal);
    else this.process.stdin.end();
    assert.deepEqual(await this.closed, [0, null]);
    const frames = this.frames();
    assert.ok(frames.every((frame) => frame.jsonrpc === "2.0"));
    const answered = frames.filter((frame) => !frame.method).map((frame) => frame.id);
    assert.equal(new Set(answered).size, answered.length, "a request was answered twice");
  }

  /** Whether the last thing that the agent wrote is a prompt's answer. */
  endedWithAnswer(): boolean {
    return this.frames().at(-1)?.result?.stopReason !== undefined;
  }

  private frames(): Frame[] {
    return this.lines.map((line) => JSON.parse(line));
  }
}

interface Frame {
  jsonrpc: string;
  id?: acp.JsonRpcId;
  method?: string;
  params?: Partial<acp.SessionNotification>;
  result?: Partial<acp.PromptResponse>;
}

export function choose(kind: acp.PermissionOptionKind): Decide {
  return ({ options }) => {
    const option = options.find((option) => option.kind === kind);
    assert.ok(option, `${kind} is not on offer`);
    return { outcome: { outcome: "selected", optionId: option.optionId } };
  };
}

export async function until(condition: () => boolean): Promise<void> {
  const deadline = Date.now() + 120_000;
  while (!condition()) {
    assert.ok(Date.now() < deadline, `gave up waiting for ${condition}`);
    await sleep(10);
  }
}
