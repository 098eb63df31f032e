-- What a file holds that its reader does not know: names and counts, for each session in doubt.
CREATE TABLE drift (
    source BIGINT NOT NULL, agent TEXT, version TEXT, session TEXT, kind TEXT, holds TEXT,
    "rows" BIGINT
);

ALTER TABLE requests ADD COLUMN resumed BOOLEAN DEFAULT false;
ALTER TABLE requests ADD COLUMN open_ms BIGINT;
ALTER TABLE requests ADD COLUMN discarded BIGINT DEFAULT 0;
ALTER TABLE results ADD COLUMN partial BOOLEAN DEFAULT false;
ALTER TABLE results ADD COLUMN arguments TEXT DEFAULT '';

-- The fixed prefix by names and sizes, and what changed in it before a request.
CREATE TABLE prefix_parts (
    source BIGINT NOT NULL, thread BIGINT NOT NULL, position BIGINT, kind TEXT, part TEXT,
    chars BIGINT, deferrable_chars BIGINT, deferred BOOLEAN
);
ALTER TABLE requests ADD COLUMN changes TEXT DEFAULT '';

CREATE TABLE limits (
    source BIGINT NOT NULL, thread BIGINT NOT NULL, position BIGINT, time_ms BIGINT,
    "percent" DOUBLE, minutes BIGINT, one_model BOOLEAN
);

-- How threads of different files belong together.
ALTER TABLE threads ADD COLUMN converted BOOLEAN DEFAULT false;
ALTER TABLE threads ADD COLUMN aliases TEXT DEFAULT '';
ALTER TABLE threads ADD COLUMN summary_calls TEXT DEFAULT '';
UPDATE threads SET converted = true WHERE agent = 'atif';

-- Of two readings of one thread, as after its file moved, the later readers' one is used.
ALTER TABLE threads ADD COLUMN outdated BOOLEAN DEFAULT false;
UPDATE threads SET outdated = true;

-- Files that still exist are read again. The time is kept, to tell whether one has changed.
UPDATE paths SET modified_ns = -abs(modified_ns);

-- Keep-alive pings, and what decided a subagent's model.
ALTER TABLE requests ADD COLUMN last_ping_ms BIGINT;
ALTER TABLE passes ADD COLUMN ping BOOLEAN DEFAULT false;
ALTER TABLE threads ADD COLUMN general_purpose BOOLEAN DEFAULT false;
ALTER TABLE threads ADD COLUMN names_models BOOLEAN DEFAULT false;
