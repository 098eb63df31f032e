-- What a file holds that its reader does not know: names and counts, for each session in doubt.
CREATE TABLE drift (
    source BIGINT NOT NULL, agent TEXT, version TEXT, session TEXT, kind TEXT, holds TEXT,
    "rows" BIGINT
);

ALTER TABLE requests ADD COLUMN resumed BOOLEAN DEFAULT false;
ALTER TABLE requests ADD COLUMN open_ms BIGINT;

-- Files that still exist are read again.
UPDATE paths SET modified_ns = -1;
