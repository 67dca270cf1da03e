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
    samples INTEGER
);

CREATE VIEW target_costs AS
SELECT run_id, target, toolchain, flash_bytes, ram_bytes, instructions, cycles, c.status, c.reason, weight_bytes,
    samples
FROM current_runs AS r JOIN firmware_costs AS c USING (artifact_id)
ORDER BY stored_at, target;
