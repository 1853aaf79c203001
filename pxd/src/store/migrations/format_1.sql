CREATE TABLE sessions (
    id     TEXT PRIMARY KEY,
    parent TEXT,
    repo   TEXT NOT NULL,
    kind   TEXT NOT NULL,
    state  TEXT NOT NULL,
    prefix TEXT NOT NULL,
    record TEXT NOT NULL  -- JSON: state::Record
) STRICT;

-- Large values that a session writes seldom, such as its baseline.
CREATE TABLE attachments (
    session TEXT NOT NULL,
    name    TEXT NOT NULL,
    value   TEXT NOT NULL,
    PRIMARY KEY (session, name)
) STRICT;

CREATE TABLE prefixes (
    hash       TEXT PRIMARY KEY,
    lane       TEXT NOT NULL,
    text       TEXT NOT NULL,
    created_at INTEGER NOT NULL
) STRICT;

-- Messages form a tree, and a transcript is the path to one of them. So compaction and rewind
-- add rows or move a pointer, and change nothing.
CREATE TABLE messages (
    session TEXT NOT NULL,
    number  INTEGER NOT NULL,
    parent  INTEGER,
    bytes   TEXT NOT NULL,
    aside   TEXT NOT NULL,  -- JSON: store::Aside
    PRIMARY KEY (session, number)
) STRICT;

CREATE TABLE steps (
    session    TEXT NOT NULL,
    number     INTEGER NOT NULL,
    step       TEXT NOT NULL,  -- JSON: store::Step
    tree_after TEXT,           -- JSON; written when the checkpoint behind the next request ends
    PRIMARY KEY (session, number)
) STRICT;

CREATE TABLE events (
    session TEXT NOT NULL,
    seq     INTEGER NOT NULL,
    json    TEXT NOT NULL,  -- px_proto::Logged, as it is sent
    PRIMARY KEY (session, seq)
) STRICT;

-- A row is written before its request is sent, and is never deleted. Money is in nano-dollars.
CREATE TABLE ledger (
    row          INTEGER PRIMARY KEY,
    at           INTEGER NOT NULL,
    session      TEXT,
    account      TEXT,  -- the session whose budget pays
    repo         TEXT,
    turn         INTEGER,
    purpose      TEXT NOT NULL,
    lane         TEXT NOT NULL,
    endpoint     TEXT NOT NULL,  -- the fingerprint of the address and key
    model        TEXT NOT NULL,
    served_model TEXT,
    fingerprint  TEXT,
    outcome      TEXT NOT NULL,
    hit          INTEGER,
    miss         INTEGER,
    output       INTEGER,
    reasoning    INTEGER,
    band         TEXT NOT NULL,
    price_hit    INTEGER,
    price_miss   INTEGER,
    price_output INTEGER,
    cost         INTEGER,
    held         INTEGER NOT NULL,  -- what counts against budgets: the cost, or else the reservation
    excess       TEXT               -- JSON: px_proto::ExcessMiss
) STRICT;
CREATE INDEX ledger_by_time ON ledger (at, outcome, held);
CREATE INDEX ledger_by_session ON ledger (session);
CREATE INDEX ledger_by_account ON ledger (account, outcome, held);

-- Small facts that outlive sessions: approvals, trusted repositories and balances.
CREATE TABLE facts (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT;
