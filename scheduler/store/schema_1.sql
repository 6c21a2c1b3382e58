-- Store format 1. Columns are explained in records.py.

CREATE TABLE conversations (
    id TEXT PRIMARY KEY,
    host TEXT NOT NULL,
    project TEXT NOT NULL,
    principal TEXT NOT NULL,
    active_at BIGINT NOT NULL,
    node TEXT,
    wakes BOOLEAN NOT NULL,
    busy_until BIGINT NOT NULL,
    job_count BIGINT NOT NULL,
    last_position BIGINT NOT NULL,
    background BOOLEAN NOT NULL
);
CREATE INDEX background_conversations ON conversations (id) WHERE background;
CREATE INDEX open_conversations ON conversations (node) WHERE node IS NOT NULL;

CREATE TABLE jobs (
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    spec TEXT NOT NULL,
    timezone TEXT NOT NULL,
    human TEXT NOT NULL,
    prompt TEXT NOT NULL,
    recurring BOOLEAN NOT NULL,
    durable BOOLEAN NOT NULL,
    scope TEXT NOT NULL,
    creator TEXT NOT NULL,
    owner TEXT,
    project TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    started_at BIGINT NOT NULL,
    next_at BIGINT,
    expires_at BIGINT,
    jitter_ms BIGINT NOT NULL,
    paused BOOLEAN NOT NULL,
    reason TEXT,
    ending TEXT,
    ended_at BIGINT,
    failures BIGINT NOT NULL,
    resting_until BIGINT NOT NULL,
    alert TEXT,
    alerted_at BIGINT NOT NULL,
    last_run TEXT,
    run_count BIGINT NOT NULL,
    turn_count BIGINT NOT NULL,
    max_runs BIGINT,
    watched BOOLEAN NOT NULL,
    needs_approval BOOLEAN NOT NULL
);
CREATE INDEX jobs_by_slot ON jobs (owner, next_at) WHERE ending IS NULL AND NOT paused;
CREATE INDEX jobs_soonest_first ON jobs (paused, COALESCE(next_at, 0), id) WHERE ending IS NULL;
CREATE INDEX jobs_by_scope ON jobs (scope, created_at, id) WHERE ending IS NULL;
CREATE INDEX jobs_by_fingerprint ON jobs (fingerprint) WHERE ending IS NULL;
CREATE INDEX durable_jobs ON jobs (scope, creator) WHERE ending IS NULL AND durable;
CREATE INDEX monitors ON jobs (owner) WHERE ending IS NULL AND kind = 'monitor';
CREATE INDEX wakeups ON jobs (creator, created_at) WHERE kind = 'wakeup';
CREATE INDEX ended_jobs ON jobs (ended_at) WHERE ended_at IS NOT NULL;

CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    job TEXT NOT NULL,
    number BIGINT NOT NULL,
    slot BIGINT,
    due_at BIGINT NOT NULL,
    latest_at BIGINT NOT NULL,
    conversation TEXT,
    state TEXT NOT NULL,
    reason TEXT,
    summary TEXT,
    missed BIGINT NOT NULL,
    merged BIGINT NOT NULL,
    final BOOLEAN NOT NULL,
    repeat BOOLEAN NOT NULL,
    route TEXT,
    attempts BIGINT NOT NULL,
    retry_at BIGINT NOT NULL,
    sent_at BIGINT,
    sender TEXT,
    receipt_due_at BIGINT,
    position BIGINT,
    closed_at BIGINT,
    detail TEXT,
    UNIQUE (job, slot)
);
CREATE INDEX runs_by_job ON runs (job, number);
CREATE INDEX runs_by_due ON runs (due_at);
CREATE INDEX open_runs ON runs (conversation, state, receipt_due_at) WHERE closed_at IS NULL;
CREATE INDEX runs_in_flight ON runs (conversation, sender) WHERE sender IS NOT NULL;
CREATE INDEX open_runs_by_job ON runs (job) WHERE closed_at IS NULL;
CREATE INDEX runs_by_sending ON runs (conversation, sent_at) WHERE sent_at IS NOT NULL;
CREATE INDEX runs_by_position ON runs (conversation, position) WHERE position IS NOT NULL;

CREATE TABLE schedules (
    id TEXT PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
    name TEXT NOT NULL,
    agent TEXT,
    model TEXT,
    effort TEXT,
    base TEXT,
    autopilot BOOLEAN NOT NULL,
    plan_first BOOLEAN NOT NULL,
    proposed BOOLEAN NOT NULL,
    daily_tokens BIGINT,
    daily_microusd BIGINT,
    capped_at BIGINT NOT NULL,
    skipped BIGINT NOT NULL,
    reminded_at BIGINT NOT NULL
);
CREATE INDEX schedules_by_name ON schedules (name);

CREATE TABLE agent_runs (
    id TEXT PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    machine TEXT NOT NULL,
    repo TEXT NOT NULL,
    key TEXT NOT NULL,
    agent TEXT,
    node TEXT,
    server TEXT,
    session TEXT,
    folder TEXT,
    git_folder TEXT,
    branch TEXT,
    base TEXT,
    base_commit TEXT,
    planning BOOLEAN NOT NULL,
    asking TEXT,
    asked BIGINT NOT NULL,
    question TEXT,
    answer TEXT,
    reply TEXT,
    tokens BIGINT NOT NULL,
    microusd BIGINT NOT NULL
);
CREATE INDEX live_agents ON agent_runs (node) WHERE node IS NOT NULL;
CREATE INDEX questions ON agent_runs (asking) WHERE asking IS NOT NULL;
CREATE INDEX worktrees ON agent_runs (folder) WHERE folder IS NOT NULL;

CREATE TABLE transcripts (
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    number BIGINT NOT NULL,
    speaker TEXT NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (run, number)
);

CREATE TABLE watches (
    id TEXT PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
    command TEXT,
    program TEXT,
    files TEXT,
    needs_pin BOOLEAN NOT NULL,
    node TEXT,
    slot BIGINT,
    slots BIGINT NOT NULL,
    final BOOLEAN NOT NULL,
    latest TEXT,
    baseline TEXT,
    sent_run TEXT,
    previous TEXT,
    checks BIGINT NOT NULL,
    quiet BIGINT NOT NULL,
    failures BIGINT NOT NULL,
    failure TEXT
);
CREATE INDEX checks_due ON watches (slot) WHERE slot IS NOT NULL;

-- One row for each command that a person has approved in a project.
CREATE TABLE approvals (
    id TEXT PRIMARY KEY,
    pin TEXT NOT NULL
);

CREATE TABLE servers (
    id TEXT PRIMARY KEY,
    machine TEXT NOT NULL,
    url TEXT NOT NULL,
    agent_checks TEXT
);

CREATE TABLE tokens (
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    digest TEXT NOT NULL UNIQUE,
    created_at BIGINT NOT NULL,
    name TEXT UNIQUE,
    repo TEXT,
    expires_at BIGINT
);
