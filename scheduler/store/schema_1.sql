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
    last_position BIGINT NOT NULL
);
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
    run_count BIGINT NOT NULL
);
CREATE INDEX jobs_by_slot ON jobs (owner, next_at) WHERE ending IS NULL AND NOT paused;
CREATE INDEX jobs_by_scope ON jobs (scope, created_at, id) WHERE ending IS NULL;
CREATE INDEX jobs_by_fingerprint ON jobs (fingerprint) WHERE ending IS NULL;
CREATE INDEX durable_jobs ON jobs (scope, creator) WHERE ending IS NULL AND durable;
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
    in_flight BOOLEAN NOT NULL,
    receipt_due_at BIGINT,
    position BIGINT,
    closed_at BIGINT,
    UNIQUE (job, slot)
);
CREATE INDEX runs_by_due ON runs (due_at);
CREATE INDEX open_runs ON runs (conversation, state, receipt_due_at) WHERE closed_at IS NULL;
CREATE INDEX open_runs_by_job ON runs (job) WHERE closed_at IS NULL;
CREATE INDEX runs_by_sending ON runs (conversation, sent_at) WHERE sent_at IS NOT NULL;
CREATE INDEX runs_by_position ON runs (conversation, position) WHERE position IS NOT NULL;
