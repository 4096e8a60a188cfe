-- Times are milliseconds since 1970. SQL never looks inside a JSON or packed column.

CREATE TABLE counters (name KEYTEXT PRIMARY KEY, value BIGINT NOT NULL) CLUSTERED;

CREATE TABLE spaces (id ROWKEY, tenant KEYTEXT NOT NULL, workspace KEYTEXT NOT NULL, settings TEXT NOT NULL,
    UNIQUE (tenant, workspace));
CREATE TABLE trusted_keys (space BIGINT, key KEYTEXT, name TEXT NOT NULL, PRIMARY KEY (space, key)) CLUSTERED;
CREATE TABLE tokens (hash KEYTEXT PRIMARY KEY, space BIGINT NOT NULL, about TEXT NOT NULL) CLUSTERED;

-- `revision` changes with anything that a running process may have cached.
CREATE TABLE apps (id ROWKEY, space BIGINT NOT NULL, name KEYTEXT NOT NULL, revision BIGINT NOT NULL,
    state TEXT NOT NULL, layout TEXT NOT NULL, UNIQUE (space, name));
CREATE TABLE versions (id ROWKEY, app BIGINT NOT NULL, about TEXT NOT NULL, listing TEXT NOT NULL);
CREATE INDEX versions_of_app ON versions (app);
CREATE TABLE files (app BIGINT, hash KEYTEXT, content BYTES NOT NULL, PRIMARY KEY (app, hash));

CREATE TABLE conversations (app BIGINT, name KEYTEXT, party KEYTEXT, state TEXT NOT NULL,
    PRIMARY KEY (app, name, party)) CLUSTERED;
CREATE TABLE receipts (app BIGINT, conversation KEYTEXT, party KEYTEXT, message KEYTEXT, at BIGINT NOT NULL,
    reply TEXT NOT NULL, PRIMARY KEY (app, conversation, party, message)) CLUSTERED;

CREATE TABLE runs (id ROWKEY, space BIGINT NOT NULL, app BIGINT NOT NULL, version BIGINT NOT NULL,
    conversation KEYTEXT NOT NULL, party KEYTEXT NOT NULL, flow KEYTEXT NOT NULL, caller BIGINT, person KEYTEXT,
    status KEYTEXT NOT NULL, live_key KEYTEXT, created BIGINT NOT NULL, updated BIGINT NOT NULL, snapshot BYTES NOT NULL);
CREATE INDEX runs_by_status ON runs (space, status, id);
CREATE INDEX runs_of_person ON runs (space, person, id) WHERE person IS NOT NULL;
CREATE INDEX runs_of_caller ON runs (caller) WHERE caller IS NOT NULL;
CREATE UNIQUE INDEX runs_by_key ON runs (app, flow, live_key) WHERE live_key IS NOT NULL;
-- One row a segment, under the number of its last event.
CREATE TABLE run_log (run BIGINT, seq BIGINT, entry BYTES NOT NULL, PRIMARY KEY (run, seq)) CLUSTERED;
-- Large values, agents' transcripts and uploaded files.
CREATE TABLE run_parts (run BIGINT, name KEYTEXT, content BYTES NOT NULL, PRIMARY KEY (run, name));

CREATE TABLE jobs (key KEYTEXT PRIMARY KEY, app BIGINT NOT NULL, due BIGINT, job TEXT NOT NULL) CLUSTERED;
CREATE INDEX jobs_by_due ON jobs (due) WHERE due IS NOT NULL;
CREATE TABLE outbox (space BIGINT, id BIGINT, app BIGINT NOT NULL, person KEYTEXT, entry TEXT NOT NULL,
    PRIMARY KEY (space, id)) CLUSTERED;

CREATE TABLE people (space BIGINT, id KEYTEXT, profile TEXT NOT NULL, PRIMARY KEY (space, id)) CLUSTERED;
CREATE TABLE person_keys (space BIGINT, key KEYTEXT, person KEYTEXT, PRIMARY KEY (space, key, person)) CLUSTERED;
CREATE TABLE timeline (space BIGINT, person KEYTEXT, id BIGINT, entry TEXT NOT NULL,
    PRIMARY KEY (space, person, id)) CLUSTERED;

CREATE TABLE records (app BIGINT, entity KEYTEXT, id BIGINT, owner KEYTEXT, deleted BIGINT NOT NULL, fields TEXT NOT NULL,
    PRIMARY KEY (app, entity, id)) CLUSTERED;
-- Order-preserving composite keys, and unique keys, each starting with its app, entity and index.
CREATE TABLE record_keys (key BYTES PRIMARY KEY, record BIGINT NOT NULL) CLUSTERED;

-- A `shelf` is the id of the app, or of the workspace, that the knowledge belongs to.
CREATE TABLE facts (shelf BIGINT, name KEYTEXT, source KEYTEXT NOT NULL, value TEXT NOT NULL,
    PRIMARY KEY (shelf, name)) CLUSTERED;
CREATE TABLE passages (id ROWKEY, shelf BIGINT NOT NULL, source KEYTEXT NOT NULL, passage TEXT NOT NULL, vector BYTES);
CREATE INDEX passages_of_source ON passages (shelf, source);
CREATE TABLE terms (shelf BIGINT, term KEYTEXT, passage BIGINT, weight BIGINT NOT NULL,
    PRIMARY KEY (shelf, term, passage)) CLUSTERED;
