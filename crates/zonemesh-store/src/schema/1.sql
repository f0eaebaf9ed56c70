-- BYTES stands for BLOB in SQLite and BYTEA in PostgreSQL.

-- One row. Every later schema keeps its first two columns.
CREATE TABLE zonemesh_fleet (
    schema_version BIGINT NOT NULL,
    game TEXT NOT NULL,
    secret BYTES NOT NULL,
    servers_secret BYTES NOT NULL,
    -- Rises with each write of the directory, which is a compare-and-swap on it.
    version BIGINT NOT NULL,
    directory BYTES NOT NULL
);

CREATE TABLE zonemesh_checkpoints (
    cut BIGINT NOT NULL,
    zone BIGINT NOT NULL,
    save BYTES NOT NULL,
    PRIMARY KEY (cut, zone)
);

-- `cut` is the last whose checkpoint of the zone names the setup.
CREATE TABLE zonemesh_setups (
    zone BIGINT NOT NULL,
    hash BYTES NOT NULL,
    cut BIGINT NOT NULL,
    save BYTES NOT NULL,
    PRIMARY KEY (zone, hash)
);

-- These two are always as of the directory's cut.
CREATE TABLE zonemesh_avatars (
    account BYTES NOT NULL PRIMARY KEY,
    avatar BIGINT NOT NULL,
    save BYTES NOT NULL
);

CREATE TABLE zonemesh_mail (
    avatar BIGINT NOT NULL,
    tick BIGINT NOT NULL,
    number BIGINT NOT NULL,
    save BYTES NOT NULL,
    PRIMARY KEY (avatar, tick, number)
);

-- Only accounts that have a password, a ban or a place on the allow list have a row.
CREATE TABLE zonemesh_accounts (
    account BYTES NOT NULL PRIMARY KEY,
    name TEXT NOT NULL,
    -- An Argon2id hash, or empty.
    password TEXT NOT NULL DEFAULT '',
    -- The key of the node that last gave the password, in hex.
    device TEXT NOT NULL DEFAULT '',
    -- The reason for its ban, or empty.
    ban TEXT NOT NULL DEFAULT '',
    allowed BIGINT NOT NULL DEFAULT 0
);
