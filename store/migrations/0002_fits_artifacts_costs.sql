-- Splits each run into its fit, artifact, evaluation and cost. Ids are derived as in store/keys.py.
DROP VIEW results;
DROP VIEW current_runs;

CREATE TABLE new_entities AS
SELECT *, json_array_length(signals)::INTEGER AS n_signals, NULL::VARCHAR AS validation_blob,
    NULL::VARCHAR AS validation_events, NULL::VARCHAR AS healthy_blob, false AS whole_recording,
    MAP {}::MAP(VARCHAR, DOUBLE) AS beyond_training, []::INTEGER[] AS longest_holds, NULL::DOUBLE AS gap_s,
    NULL::VARCHAR AS times_blob
FROM entities;

CREATE TABLE fits (
    fit_id VARCHAR NOT NULL,
    recipe VARCHAR NOT NULL,
    model_id VARCHAR NOT NULL,
    host VARCHAR NOT NULL,
    threads INTEGER NOT NULL,
    device VARCHAR NOT NULL,
    fit_s DOUBLE NOT NULL,
    shape STRUCT("window" INTEGER, delay INTEGER, settle INTEGER, smooth INTEGER, chunk INTEGER) NOT NULL,
    parameters BIGINT,
    has_holdout BOOLEAN NOT NULL,
    limits MAP(VARCHAR, INTEGER) NOT NULL,
    blobs MAP(VARCHAR, VARCHAR) NOT NULL
);

CREATE TABLE artifacts (
    artifact_id VARCHAR NOT NULL,
    model_id VARCHAR NOT NULL,
    backend VARCHAR NOT NULL,
    model_bytes BIGINT,
    blobs MAP(VARCHAR, VARCHAR) NOT NULL
);

CREATE TABLE evaluations (
    evaluation_id VARCHAR NOT NULL,
    artifact_id VARCHAR NOT NULL,
    part VARCHAR NOT NULL,
    version INTEGER NOT NULL,
    n_scored BIGINT NOT NULL,
    n_unscored BIGINT NOT NULL,
    auc_pr DOUBLE,
    auc_roc DOUBLE,
    vus_pr DOUBLE,
    vus_roc DOUBLE,
    range_f1 DOUBLE,
    affiliation_f1 DOUBLE,
    event_auc_pr DOUBLE[] NOT NULL,
    kind_auc_pr MAP(VARCHAR, DOUBLE) NOT NULL,
    alarms STRUCT(
        threshold DOUBLE, rate DOUBLE, budget DOUBLE, debounce INTEGER[], caught INTEGER, named INTEGER,
        rows_to_detect DOUBLE, false_alarms INTEGER, flagged_rows BIGINT, healthy_rows BIGINT, held_out_rows BIGINT
    )[] NOT NULL,
    curve STRUCT(
        threshold DOUBLE, rate DOUBLE, budget DOUBLE, debounce INTEGER[], caught INTEGER, named INTEGER,
        rows_to_detect DOUBLE, false_alarms INTEGER, flagged_rows BIGINT, healthy_rows BIGINT, held_out_rows BIGINT
    )[] NOT NULL,
    blobs MAP(VARCHAR, VARCHAR) NOT NULL
);

CREATE TABLE costs (
    cost_id VARCHAR NOT NULL,
    artifact_id VARCHAR NOT NULL,
    target VARCHAR NOT NULL,
    threads INTEGER NOT NULL,
    n_scored BIGINT NOT NULL,
    infer_s DOUBLE NOT NULL,
    infer_spread DOUBLE,
    timed_s DOUBLE NOT NULL,
    latency_p50_us DOUBLE NOT NULL,
    latency_p99_us DOUBLE NOT NULL,
    latency_max_us DOUBLE NOT NULL,
    latency_calls INTEGER NOT NULL,
    noisy BOOLEAN NOT NULL,
    cpu_ratio DOUBLE NOT NULL,
    memory_bytes BIGINT
);

CREATE TABLE keyed AS
SELECT *, if(fit_id IS NULL, NULL, left(sha256(fit_id || '|' || runtime), 16)) AS artifact_id
FROM (
    SELECT runs.*, runs.rowid AS position, train_blob, left(sha256(fit_key || fitted), 16) AS fit_id
    FROM runs LEFT JOIN entities USING (dataset, entity_hash)
);

-- The training rows of a superseded run are not known, so its fit has a recipe that nothing asks for.
INSERT INTO fits
SELECT DISTINCT ON (fit_id) fit_id,
    left(sha256(concat_ws('|', train_blob, detector, version, params, seed, fitted ->> 'device')), 16),
    fit_id, host, fit_threads, fitted ->> 'device', fit_s,
    {
        'window': (fitted ->> 'window')::INTEGER, 'delay': delay, 'settle': 0,
        'smooth': coalesce((params ->> 'smooth')::INTEGER, 1), 'chunk': (fitted ->> 'chunk')::INTEGER
    },
    parameters, json_exists(fitted, '$.blobs."held-out"'), (fitted -> 'limits')::MAP(VARCHAR, INTEGER),
    (fitted -> 'blobs')::MAP(VARCHAR, VARCHAR)
FROM keyed WHERE fit_id IS NOT NULL ORDER BY fit_id, train_blob NULLS LAST;

INSERT INTO artifacts
SELECT DISTINCT ON (artifact_id) artifact_id, fit_id, runtime, model_bytes,
    map_from_entries(list_filter(
        map_entries(blobs),
        lambda blob: blob.key = CASE runtime WHEN 'torch' THEN 'weights' WHEN 'pyod' THEN '' ELSE 'graph' END
    ))
FROM keyed WHERE status = 'ok' ORDER BY artifact_id, position;

INSERT INTO evaluations
SELECT run_id, artifact_id, 'test', 1, n_scored, n_unscored, auc_pr, auc_roc, vus_pr, vus_roc, NULL, NULL,
    event_auc_pr, kind_auc_pr,
    list_transform(alarms, lambda old: {
        'threshold': old.threshold, 'rate': old.rate, 'budget': NULL::DOUBLE, 'debounce': [1, 1, 1, 0],
        'caught': old.caught, 'named': NULL::INTEGER, 'rows_to_detect': old.rows_to_detect,
        'false_alarms': old.false_alarms, 'flagged_rows': old.flagged_rows, 'healthy_rows': old.healthy_rows,
        'held_out_rows': old.held_out_rows
    }),
    [], map_from_entries(list_filter(map_entries(blobs), lambda blob: blob.key IN ('scores', 'held-out')))
FROM keyed WHERE status = 'ok' ORDER BY position;

INSERT INTO costs
SELECT run_id, artifact_id, host, threads, n_scored, infer_s, infer_spread, timed_s, latency_p50_us,
    latency_p99_us, latency_max_us, latency_calls, noisy, cpu_ratio, memory_bytes
FROM keyed WHERE status = 'ok' ORDER BY position;

CREATE TABLE new_runs AS
SELECT run_id, dataset, entity, entity_hash, detector, version, overrides, params, changes, tier, scale, threads,
    device, runtime, seed, host, cores, status, reason, anomaly_rate, fit_id,
    if(status = 'ok', artifact_id, NULL) AS artifact_id, if(status = 'ok', run_id, NULL) AS evaluation_id,
    NULL::VARCHAR AS validation_id, if(status = 'ok', run_id, NULL) AS cost_id
FROM keyed ORDER BY position;

DROP TABLE keyed;
DROP TABLE runs;
DROP TABLE entities;
ALTER TABLE new_runs RENAME TO runs;
ALTER TABLE new_entities RENAME TO entities;

-- A run is superseded once its entity's data, or its detector's code, is no longer the current one.
CREATE VIEW current_runs AS
SELECT *, rowid AS stored_at FROM runs
SEMI JOIN entities USING (dataset, entity_hash)
SEMI JOIN detector_versions USING (dataset, host, detector, version);

-- A model is timed once, on some of the test rows, so an entity's `infer_s` is in proportion to its windows.
CREATE VIEW run_figures AS
SELECT r.*, e.version AS evaluation_version, e.auc_pr, e.auc_roc, e.vus_pr, e.vus_roc, e.range_f1,
    e.affiliation_f1, e.event_auc_pr, e.kind_auc_pr, e.alarms, e.curve, e.n_scored, e.n_unscored,
    f.shape.delay AS delay, f.fit_s,
    f.threads AS fit_threads, c.infer_s * (e.n_scored / c.n_scored) AS infer_s, c.infer_spread, c.timed_s,
    c.n_scored / c.infer_s AS wps,
    if(
        f.threads <= r.threads AND f.device = r.device,
        e.n_scored / (f.fit_s + c.infer_s * (e.n_scored / c.n_scored)), NULL
    ) AS e2e_wps,
    c.latency_p50_us, c.latency_p99_us, c.latency_max_us, c.latency_calls, c.noisy, f.parameters, a.model_bytes,
    c.memory_bytes, c.cpu_ratio
FROM current_runs AS r
LEFT JOIN fits AS f ON f.fit_id = r.fit_id
LEFT JOIN artifacts AS a ON a.artifact_id = r.artifact_id
LEFT JOIN evaluations AS e ON e.evaluation_id = r.evaluation_id
LEFT JOIN costs AS c ON c.cost_id = r.cost_id;

CREATE VIEW results AS
SELECT run_id, dataset, entity, detector, tier, scale, threads, device, runtime, seed, host, params, status,
    reason, auc_pr, auc_roc, vus_pr, vus_roc, anomaly_rate, n_scored, delay, fit_s, infer_s, wps, e2e_wps,
    latency_p50_us, latency_p99_us, latency_max_us, noisy, model_bytes, memory_bytes, cpu_ratio, range_f1,
    affiliation_f1
FROM run_figures ORDER BY stored_at;
