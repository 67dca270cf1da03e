CREATE TABLE datasets (
    name VARCHAR NOT NULL,
    source VARCHAR NOT NULL,
    fingerprint VARCHAR NOT NULL,
    fit VARCHAR NOT NULL,
    label_origin VARCHAR NOT NULL,
    buffer INTEGER NOT NULL,
    files STRUCT(path VARCHAR, size BIGINT, modified_ns BIGINT, sha256 VARCHAR)[] NOT NULL
);

CREATE TABLE entities (
    dataset VARCHAR NOT NULL,
    name VARCHAR NOT NULL,
    position INTEGER NOT NULL,
    entity_hash VARCHAR NOT NULL,
    signals VARCHAR NOT NULL,
    events VARCHAR,
    n_events INTEGER NOT NULL,
    anomaly_rate DOUBLE,
    rate_hz DOUBLE,
    train_rows BIGINT NOT NULL,
    test_rows BIGINT NOT NULL,
    train_blob VARCHAR NOT NULL,
    test_blob VARCHAR NOT NULL
);

CREATE TABLE detector_versions (
    dataset VARCHAR NOT NULL,
    host VARCHAR NOT NULL,
    detector VARCHAR NOT NULL,
    version VARCHAR NOT NULL
);

CREATE TABLE runs (
    run_id VARCHAR NOT NULL,
    dataset VARCHAR NOT NULL,
    entity VARCHAR NOT NULL,
    entity_hash VARCHAR NOT NULL,
    detector VARCHAR NOT NULL,
    version VARCHAR NOT NULL,
    overrides VARCHAR NOT NULL,
    params VARCHAR NOT NULL,
    changes VARCHAR NOT NULL,
    tier VARCHAR NOT NULL,
    scale DOUBLE NOT NULL,
    threads INTEGER NOT NULL,
    device VARCHAR NOT NULL,
    runtime VARCHAR NOT NULL,
    seed BIGINT NOT NULL,
    host VARCHAR NOT NULL,
    cores INTEGER NOT NULL,
    status VARCHAR NOT NULL,
    reason VARCHAR,
    auc_pr DOUBLE,
    auc_roc DOUBLE,
    vus_pr DOUBLE,
    vus_roc DOUBLE,
    anomaly_rate DOUBLE,
    event_auc_pr DOUBLE[] NOT NULL,
    kind_auc_pr MAP(VARCHAR, DOUBLE) NOT NULL,
    alarms STRUCT(
        rate DOUBLE, threshold DOUBLE, caught INTEGER, rows_to_detect DOUBLE,
        false_alarms INTEGER, flagged_rows BIGINT, healthy_rows BIGINT, held_out_rows BIGINT
    )[] NOT NULL,
    n_scored BIGINT,
    n_unscored BIGINT,
    delay INTEGER,
    fit_s DOUBLE,
    fit_threads INTEGER,
    infer_s DOUBLE,
    infer_spread DOUBLE,
    timed_s DOUBLE,
    wps DOUBLE,
    e2e_wps DOUBLE,
    latency_p50_us DOUBLE,
    latency_p99_us DOUBLE,
    latency_max_us DOUBLE,
    latency_calls INTEGER,
    noisy BOOLEAN,
    parameters BIGINT,
    model_bytes BIGINT,
    memory_bytes BIGINT,
    cpu_ratio DOUBLE,
    fit_key VARCHAR NOT NULL,
    fitted VARCHAR,
    blobs MAP(VARCHAR, VARCHAR) NOT NULL
);

CREATE TABLE audit (
    logged_at TIMESTAMP NOT NULL,
    dataset VARCHAR NOT NULL,
    run_id VARCHAR,
    event VARCHAR NOT NULL,
    detail VARCHAR NOT NULL
);

-- A run is superseded once its entity's data, or its detector's code, is no longer the current one.
CREATE VIEW current_runs AS
SELECT * FROM runs
SEMI JOIN entities USING (dataset, entity_hash)
SEMI JOIN detector_versions USING (dataset, host, detector, version);

CREATE VIEW results AS
SELECT run_id, dataset, entity, detector, tier, scale, threads, device, runtime, seed, host, params, status,
    reason, auc_pr, auc_roc, vus_pr, vus_roc, anomaly_rate, n_scored, delay, fit_s, infer_s, wps, e2e_wps,
    latency_p50_us, latency_p99_us, latency_max_us, noisy, model_bytes, memory_bytes, cpu_ratio
FROM current_runs;

CREATE VIEW audit_log AS SELECT logged_at, run_id, event, detail FROM audit;
