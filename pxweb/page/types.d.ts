// The parts of pxd's API that the page reads. docs/openrpc.json describes every field.

interface Problem {
  kind: string;
  message: string;
  detail?: string | null;
  hint?: string | null;
}

interface Session {
  id: string;
  kind: "run" | "chat" | "plan";
  state: "queued" | "running" | "waiting" | "idle" | "ended";
  verdict: "passed" | "failed" | "partial" | "review" | "stopped" | null;
  reason: string | null;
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
  merge?: { clean: boolean; conflicts: string[] } | null;
  waiting: Waiting | null;
  question: Question | null;
  applied: boolean;
  pull_request?: string | null;
  created_at: number;
  updated_at: number;
  last_seq: number;
}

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
  | { type: "prompt" | "text" | "thought"; text: string }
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

interface Totals {
  calls: number;
  unpriced_calls: number;
  usd: number;
  saved_usd: number;
  tokens: { hit: number; miss: number; output: number };
}

interface LedgerRow {
  turn: number | null;
  hit: number | null;
  miss: number | null;
  usd: number | null;
  excess_miss: { tokens: number; cause: string } | null;
}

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
  "worktree.apply_many": { applied: string[]; left: Left[] };
  "worktree.discard": { saved_as: string | null };
  "prefix.report": Totals & { turns: LedgerRow[] };
  "ledger.summary": Totals & { groups: (Totals & { key: string })[] };
  "web.cwd": string;
  "web.start_daemon": null;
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
  /** Whether the file ends here with no newline. */
  unterminated?: boolean;
}

/** A comment that has not been sent yet. */
interface Draft {
  path: string;
  line: Line;
  text: string;
}
