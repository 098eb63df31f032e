-- What today's clients log about their compactions.
ALTER TABLE requests ADD COLUMN provider TEXT DEFAULT '';
ALTER TABLE requests ADD COLUMN keyed BOOLEAN DEFAULT false;
ALTER TABLE requests ADD COLUMN headless BOOLEAN DEFAULT false;
ALTER TABLE requests ADD COLUMN agent_turn BOOLEAN DEFAULT false;
ALTER TABLE requests ADD COLUMN thrashed BOOLEAN DEFAULT false;
ALTER TABLE requests ADD COLUMN reasoning BIGINT DEFAULT 0;
ALTER TABLE requests ADD COLUMN reasoning_rough BIGINT DEFAULT 0;
ALTER TABLE requests ADD COLUMN own_key BIGINT DEFAULT 0;
ALTER TABLE requests ADD COLUMN forked_key BIGINT DEFAULT 0;
ALTER TABLE requests ADD COLUMN tier TEXT DEFAULT '';
ALTER TABLE requests ADD COLUMN searches BIGINT DEFAULT 0;
ALTER TABLE requests ADD COLUMN stated BOOLEAN DEFAULT false;
ALTER TABLE requests ADD COLUMN unsized BIGINT DEFAULT 0;
ALTER TABLE boundaries ADD COLUMN summary_rough BIGINT DEFAULT 0;
ALTER TABLE boundaries ADD COLUMN summary_parts BIGINT DEFAULT 1;
ALTER TABLE boundaries ADD COLUMN kept_rounds BIGINT DEFAULT -1;
ALTER TABLE passes ADD COLUMN summary BOOLEAN DEFAULT false;
ALTER TABLE passes ADD COLUMN key BIGINT DEFAULT 0;
ALTER TABLE results ADD COLUMN call_key BIGINT DEFAULT 0;
ALTER TABLE requests RENAME COLUMN counted TO rough;
ALTER TABLE results RENAME COLUMN counted TO rough;
ALTER TABLE sources ADD COLUMN person TEXT DEFAULT '';

CREATE TABLE statements (
    source BIGINT NOT NULL, thread BIGINT NOT NULL, position BIGINT, seq BIGINT, model TEXT,
    since_ms BIGINT, input BIGINT, write BIGINT, write_1h BIGINT, read BIGINT, output BIGINT,
    caching TEXT, run BIGINT, searches BIGINT
);

UPDATE results SET use = 'shell' WHERE tool IN ('Bash', 'PowerShell');
UPDATE requests SET headless = true
    WHERE source IN (SELECT id FROM sources WHERE format = 'stream-json');

-- Format 1 could hold conversation text in these two places.
UPDATE problems SET message = 'skipped a record with an unusable value'
    WHERE regexp_matches(message, 'Invalid (enum )?value');
UPDATE results SET file = regexp_extract(file, '^skill:[A-Za-z0-9_:./-]{0,100}')
    WHERE starts_with(file, 'skill:');

-- Files that still exist are read again.
UPDATE paths SET modified_ns = -1;
