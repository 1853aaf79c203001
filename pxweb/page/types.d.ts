// The parts of pxd's API that the page reads. docs/openrpc.json describes every field.

interface Problem {
  kind: string;
  message: string;
  detail?: string | null;
  hint?: string | null;
}

type Group = "asking" | "needs_look" | "ready" | "working" | "done";
type Action = "answer" | "send" | "cancel" | "apply" | "force_apply" | "rebase" | "discard";
type NextStep =
  "watch" | "answer" | "login" | "reply" | "continue" | "add_budget" | "instruct" | "review" | "apply" | "rebase";

interface Session {
  id: string;
  kind: "run" | "chat" | "plan";
  state: "queued" | "running" | "waiting" | "idle" | "ended";
  verdict: "passed" | "failed" | "partial" | "review" | "stopped" | null;
  reason: string | null;
  group: Group;
  explanation: string | null;
  actions: Action[];
  next: NextStep | null;
  applies_with_all: boolean;
  title: string;
  summary: string;
  notes: string[];
  error: Problem | null;
  repo: string;
  branch: string | null;
  worktree: string | null;
  lane: string;
  turns: number;
  usd: number;
  unpriced_calls: number;
  tests: Tests;
  proof?: Proof | null;
  diffstat: { files: number; insertions: number; deletions: number };
  merge?: { clean: boolean; conflicts: string[]; branch: string | null } | null;
  waiting: Waiting | null;
  question: Question | null;
  parent: string | null;
  attempt_results: Attempt[];
  steps: GoalStep[];
  applied: boolean;
  applied_to: string | null;
  discarded: boolean;
  saved_as: string | null;
  pruned: boolean;
  pull_request?: string | null;
  created_at: number;
  updated_at: number;
  last_seq: number;
}

type Attempt = Pick<Session, "id" | "lane" | "verdict" | "reason" | "turns" | "usd"> & { stands: boolean };

type GoalStep = Pick<Session, "id" | "state" | "verdict"> & { name: string; after: string[]; merged: boolean };

type Tests = Record<"fixed" | "regressed" | "missing" | "flaky" | "still_failing" | "changed", string[]> & {
  exit_code_only: boolean;
};

interface Proof {
  level: "proven" | "unproven";
  why: string | null;
  tests: string[];
  ran: number;
  added: number;
  findings: Finding[];
  untested: Omit<Finding, "kind">[];
}

interface Finding {
  kind: string;
  path: string;
  line: number | null;
  message: string;
}

interface Waiting {
  cause: string;
  message: string;
  until: number | null;
}

interface Question {
  id: string;
  kind: "permission" | "plan";
  text: string;
  detail: string;
}

/** A job that the merge queue did not apply. */
interface Left {
  id: string;
  why: string;
  hint: string | null;
  repairable: boolean;
}

type Logged = { seq: number; at: number } & (
  | { type: "prompt"; text: string; by_px: boolean }
  | { type: "text" | "thought"; text: string }
  | { type: "notice"; text: string; hint: string | null }
  | { type: "state"; waiting: Waiting | null }
  | { type: "phase"; name: string; detail: string }
  | { type: "turn"; turn: number }
  | { type: "retry"; cause: string }
  | { type: "tool_started"; call: string; name: string; title: string }
  | { type: "tool_ended"; call: string; ok: boolean; note: string; output: string; change: { diff: string } | null }
  | { type: "todos"; todos: { text: string; status: string }[] }
  | { type: "question"; question: Question }
  | { type: "answered"; answer: string }
  | { type: "verified"; verdict: NonNullable<Session["verdict"]>; tests: Tests }
  | { type: "compacted"; before: number; after: number }
  | { type: "rewound"; turns: number }
  | { type: "rested"; session: Session }
);

// What pxweb adds.

interface Queue {
  ids: string[];
  running: boolean;
  results: { applied: string[]; left: Left[]; repaired?: { id: string; what: string }[] }[];
  error: Problem | null;
}

interface Figures {
  spent: string;
  saved: string;
  hit_rate: string;
  calls: number;
}

interface Bar {
  label: string;
  parts: number[];
  /** Its figures in words. */
  text: string;
}

/** A step in building Markdown's elements. */
type Piece = { open: keyof HTMLElementTagNameMap } | { count: number } | { text: string } | "close";

/** What each method answers. */
interface Results {
  "session.list": { sessions: Session[] };
  "session.get": Session;
  "session.start": Session;
  "session.send": unknown;
  "session.answer": unknown;
  "session.cancel": Session;
  "session.rebase": unknown;
  "worktree.diff": { patch: string; truncated: boolean };
  "worktree.message": { message: string };
  "worktree.apply": { branch: string | null; commit: string | null };
  "web.folders": { cwd: string; home: string };
  "web.start_daemon": null;
  "web.markdown": Piece[];
  "web.spending": { total: Figures; days: Bar[]; repos: [path: string, Figures][] };
  "web.cache_use": { total: Figures; turns: Bar[]; misses: [label: string, why: string][] };
  "web.drafts": Record<string, unknown>;
  "web.save_draft": null;
  "web.pending": {
    queue: Queue | null;
    discards: Record<
      string,
      { stage: "waiting" | "removing" | "done" | "failed"; error?: Problem; ignored_in?: string | null }
    >;
  };
  "web.apply_all": null;
  "web.dismiss_queue": null;
  "web.discard": null;
  "web.undo_discard": null;
}

// The page's own shapes.

type Child = Node | string | false | null | undefined | Child[];

/** What fills the main pane. */
interface View {
  element: HTMLElement;
  /** Called when the jobs have changed. */
  update?(): void;
  close?(): void;
}

interface FilePatch {
  path: string;
  /** Such as "new" or "renamed from a.py". */
  notes: string[];
  hunks: Hunk[];
}

interface Hunk {
  header: string;
  lines: Line[];
}

interface Line {
  sign: " " | "+" | "-";
  text: string;
  /** Its numbers in the old file and in the new one. */
  before: number | null;
  after: number | null;
  crlf: boolean;
  /** The text of the lines around it in its hunk, by which a comment finds it again. */
  above?: string;
  below?: string;
  /** Whether the file ends here with no newline. */
  unterminated?: boolean;
}

/** A comment that has not been sent yet. */
interface Draft {
  path: string;
  line: Line;
  text: string;
}
