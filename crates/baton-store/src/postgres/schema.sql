-- Format version 1. docs/postgresql.md describes the tables.

CREATE TABLE store (
    version integer NOT NULL,
    identity bigint NOT NULL,
    owner bigint NOT NULL,
    batch bigint NOT NULL,
    entries bigint NOT NULL,
    keychain bytea,
    generation bigint
);

CREATE TABLE catalog (
    batch bigint PRIMARY KEY,
    checksum integer NOT NULL,
    whole boolean NOT NULL,
    bytes bytea NOT NULL
) WITH (toast_tuple_target = 8160, autovacuum_vacuum_cost_delay = 0);

CREATE TABLE shelves (
    shelf bigint PRIMARY KEY,
    queue bigint
);
CREATE INDEX ON shelves (shelf) WHERE queue IS NULL;

CREATE TABLE entries (
    shelf bigint NOT NULL,
    position bigint NOT NULL,
    body bigint NOT NULL,
    due bigint,
    chunks integer NOT NULL,
    size integer NOT NULL,
    checksum integer NOT NULL,
    info bytea NOT NULL,
    PRIMARY KEY (shelf, position)
) WITH (autovacuum_vacuum_cost_delay = 0);
CREATE INDEX ON entries (body);

CREATE TABLE pages (
    shelf bigint NOT NULL,
    position bigint NOT NULL,
    bytes bigint NOT NULL,
    first_due bigint,
    entries integer NOT NULL,
    PRIMARY KEY (shelf, position)
) WITH (fillfactor = 70);

CREATE TABLE chunks (
    body bigint NOT NULL,
    number integer NOT NULL,
    checksum integer NOT NULL,
    bytes bytea NOT NULL,
    PRIMARY KEY (body, number)
) WITH (
    toast_tuple_target = 8160,
    autovacuum_vacuum_cost_delay = 0,
    toast.autovacuum_vacuum_cost_delay = 0
);

CREATE TABLE spent (
    body bigint PRIMARY KEY
);

-- Compression would cost more time than it saves.
ALTER TABLE catalog ALTER bytes SET STORAGE EXTERNAL;
ALTER TABLE chunks ALTER bytes SET STORAGE EXTERNAL;

-- A negative queue holds duplicate ids.
CREATE VIEW messages AS
SELECT
    queue,
    nullif(9 - ((position >> 60) & 15), -1) AS priority,
    position & ((1::bigint << 60) - 1) AS sequence,
    size,
    body
FROM shelves JOIN entries USING (shelf)
WHERE queue >= 0;
