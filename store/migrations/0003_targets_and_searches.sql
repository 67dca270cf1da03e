-- What an artifact's C takes on a microcontroller, on whichever host it was counted.
CREATE TABLE firmware_costs (
    artifact_id VARCHAR NOT NULL,
    target VARCHAR NOT NULL,
    version INTEGER NOT NULL,
    toolchain VARCHAR NOT NULL,
    status VARCHAR NOT NULL,
    reason VARCHAR,
    weight_bytes BIGINT,
    flash_bytes BIGINT,
    ram_bytes BIGINT,
    instructions BIGINT,
    cycles BIGINT,
    samples INTEGER,
    rough_suspects BOOLEAN NOT NULL
);

CREATE VIEW target_costs AS
SELECT run_id, target, toolchain, flash_bytes, ram_bytes, instructions, cycles, c.status, c.reason, weight_bytes,
    samples
FROM current_runs AS r JOIN firmware_costs AS c USING (artifact_id)
ORDER BY stored_at, target;

CREATE TABLE searches (
    search_id VARCHAR NOT NULL,
    dataset VARCHAR NOT NULL,
    host VARCHAR NOT NULL,
    question VARCHAR NOT NULL,
    metric VARCHAR NOT NULL,
    basis VARCHAR NOT NULL,
    labelled VARCHAR[] NOT NULL,
    detectors VARCHAR[] NOT NULL,
    trials INTEGER NOT NULL,
    seconds DOUBLE NOT NULL,
    finalists INTEGER[] NOT NULL
);

CREATE TABLE trials (
    search_id VARCHAR NOT NULL,
    dataset VARCHAR NOT NULL,
    number INTEGER NOT NULL,
    detector VARCHAR NOT NULL,
    overrides VARCHAR NOT NULL,
    scale DOUBLE NOT NULL,
    runtime VARCHAR NOT NULL,
    outcome VARCHAR NOT NULL,
    reason VARCHAR,
    value DOUBLE,
    auc_pr DOUBLE,
    glance DOUBLE,
    strain DOUBLE,
    cycles DOUBLE,
    seconds DOUBLE NOT NULL,
    elapsed_s DOUBLE NOT NULL
);
