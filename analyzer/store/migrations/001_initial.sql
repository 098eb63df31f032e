-- A source is one version of one file, named by a digest of what was read from it.
CREATE TABLE sources (id BIGINT NOT NULL, format TEXT NOT NULL, other_rows BIGINT NOT NULL);

CREATE TABLE paths (
    path TEXT NOT NULL, source BIGINT NOT NULL, size BIGINT NOT NULL, modified_ns BIGINT NOT NULL,
    current BOOLEAN NOT NULL
);

CREATE TABLE problems (source BIGINT NOT NULL, line BIGINT, message TEXT, skipped BOOLEAN);

CREATE TABLE threads (
    source BIGINT NOT NULL, thread BIGINT NOT NULL, name TEXT, session TEXT, agent TEXT, role TEXT,
    project TEXT, secondhand BOOLEAN, estimated BOOLEAN, midway BOOLEAN, "window" BIGINT,
    prefix_tokens BIGINT, listing_tokens BIGINT, client_cost_usd DOUBLE, client_output BIGINT
);

CREATE TABLE requests (
    source BIGINT NOT NULL, thread BIGINT NOT NULL, seq BIGINT, parent BIGINT, key BIGINT,
    message_id TEXT, model TEXT, version TEXT, started_ms BIGINT, ended_ms BIGINT,
    input BIGINT, write BIGINT, write_1h BIGINT, read BIGINT, output BIGINT, caching TEXT,
    fast BOOLEAN, us_only BOOLEAN, mode TEXT, miss_reason TEXT, disturbance TEXT,
    human_turn BOOLEAN,
    human_tokens BIGINT, attached_tokens BIGINT, counted BIGINT, tokenized BOOLEAN,
    failures BIGINT, refusals BIGINT, text_tokens BIGINT, thinking_tokens BIGINT,
    call_tokens BIGINT, thought BOOLEAN
);

CREATE TABLE results (
    source BIGINT NOT NULL, thread BIGINT NOT NULL, position BIGINT, seq BIGINT, tool TEXT,
    file TEXT, use TEXT, tokens BIGINT, counted BIGINT, whole_chars BIGINT, call_chars BIGINT,
    answered BOOLEAN
);

CREATE TABLE boundaries (
    source BIGINT NOT NULL, thread BIGINT NOT NULL, position BIGINT, seq BIGINT, layer TEXT,
    time_ms BIGINT, pre_tokens BIGINT, saved_tokens BIGINT, cleared_results BIGINT,
    summary_tokens BIGINT, seconds BIGINT, instructed BOOLEAN
);

CREATE TABLE passes (
    source BIGINT NOT NULL, thread BIGINT NOT NULL, position BIGINT, seq BIGINT, model TEXT,
    responses BIGINT, input BIGINT, write BIGINT, write_1h BIGINT, read BIGINT, output BIGINT,
    caching TEXT
);

-- settings, policy and totals are JSON, so that a new setting needs no migration.
CREATE TABLE sweep_results (
    sweep TEXT NOT NULL, saved_at TIMESTAMP NOT NULL, position BIGINT, "group" TEXT, status TEXT,
    settings TEXT, policy TEXT, totals TEXT
);
