import pytest

from engine import Study
from engine.selection.question import Metric, Mode
from store.errors import UserError
from store.records import Alarms, Status
from tests.handmade import HERE, alarms, make_store, run

SIX = "abcdef"


@pytest.fixture
def ask(tmp_path_factory):
    def ask(runs, entities="a", about=None, ecu=None, **question):
        folder = tmp_path_factory.mktemp("store")
        make_store(folder / "s", runs, entities, **about or {})
        if ecu is not None:
            question["ecu"] = folder / "gateway.toml"
            question["ecu"].write_text(ecu)
        return Study(folder / "s").select(**{"tau": 500} | question)

    return ask


def verdicts(found):
    return [(row.config.detector, row.verdict) for row in found.configs]


def said(found):
    return " ".join(found.answer)


SPEEDS = [
    run("lof", auc_pr=0.9, wps=499),
    run("iforest", auc_pr=0.8, wps=620_000, p99=3200),
    run("pca", auc_pr=0.6, wps=500, p99=2000),
    run("hbos", auc_pr=0.3),
]


def test_the_best_feasible_wins_and_limits_are_inclusive(ask):
    found = ask(SPEEDS)
    assert verdicts(found) == [
        ("pca", "feasible"), ("hbos", "feasible"), ("lof", "too-slow"), ("iforest", "batch-only"),
    ]  # fmt: skip
    assert [row.reason for row in found.configs[2:]] == [
        "499 windows/s is below τ = 500", "p99 3.2 ms misses the 2 ms deadline",
    ]  # fmt: skip
    assert found.answer[0] == "Unproven. Best: pca (s = 1). AUC-PR 0.600, 6× chance."
    assert "up to 1× slower; beyond that hbos (s = 1) wins, up to 200×" in said(found)


def test_batch_mode_accepts_batch_only(ask):
    best = ask(SPEEDS, mode=Mode.BATCH).recommendation
    assert (best.config.detector, best.verdict, best.headroom) == ("iforest", "batch-only", 1240)


def test_nothing_feasible_names_the_closest(ask):
    found = ask(SPEEDS, tau=200_000)
    assert found.recommendation is None
    assert "Nothing is feasible" in said(found)
    assert "Closest: hbos (s = 1): p99 10 µs misses the 5 µs deadline" in said(found)


def test_a_tie_goes_to_the_lower_latency(ask):
    assert (
        ask([run("pca", p99=20), run("hbos", p99=30), run("lof", p99=15)]).recommendation.config.detector
        == "lof"
    )


def test_only_cpu_runs_within_the_budget_are_candidates(ask):
    runs = [run("pca"), run("lof", auc_pr=0.8, threads=2), run("usad", auc_pr=0.9, device="cuda")]
    assert verdicts(ask(runs)) == [("pca", "feasible")]
    assert ask(runs, threads=2).recommendation.config.detector == "lof"


def test_an_incomplete_configuration_is_listed_and_never_recommended(ask):
    found = ask([run("lof", "a", 0.99), run("pca", "a"), run("pca", "b")], "ab", min_coverage=0.5)
    assert verdicts(found) == [("pca", "feasible"), ("lof", "incomplete")]
    assert found.configs[1].reason == "run on 1 of 2 entities"


@pytest.mark.parametrize(
    "on_b", [{"wps": 10}, {"status": Status.FAILED, "reason": "x"}, {"status": Status.SKIPPED, "reason": "x"}]
)
def test_lower_coverage_counts_the_other_entities_at_chance(ask, on_b):
    runs = [run("lof", "a", 0.9), run("lof", "b", 0.9, **on_b), run("pca", "a", 0.4), run("pca", "b", 0.4)]
    assert ask(runs, "ab").recommendation.config.detector == "pca"
    best = ask(runs, "ab", min_coverage=0.5).recommendation
    assert (best.config.detector, best.coverage, best.auc_pr) == ("lof", 0.5, pytest.approx((0.9 + 0.1) / 2))


def test_seeds_are_averaged_and_show_their_spread(ask):
    runs = [run("usad", auc_pr=0.2, seed=0), run("usad", auc_pr=0.6, seed=1), run("pca", auc_pr=0.5)]
    _, usad = ask(runs).configs
    assert (usad.auc_pr, usad.spread, usad.seeds) == (pytest.approx(0.4), pytest.approx(0.08**0.5), 2)


def test_rank_by_picks_the_metric(ask):
    runs = [run("pca", auc_pr=0.6, vus_pr=0.2), run("lof", auc_pr=0.5, vus_pr=0.7)]
    found = ask(runs, rank_by=Metric.VUS_PR)
    assert found.recommendation.config.detector == "lof"
    assert "Its lead was not tested" in said(found)


def test_a_steady_lead_is_real_and_an_erratic_one_is_noise(ask):
    baseline = [run("zscore", name, 0.5, p99=2) for name in SIX]
    steady = [run("usad", name, 0.52 + at / 100) for at, name in enumerate(SIX)]
    erratic = [run("usad", name, (0.9, 0.2)[at % 2]) for at, name in enumerate(SIX)]
    assert "lead over zscore (s = 1) is real (+0.045 AUC-PR" in said(ask(baseline + steady, SIX))
    noise = said(ask(baseline + erratic, SIX))
    assert "within noise (+0.050 AUC-PR" in noise
    assert "the cheapest that is as good is zscore (s = 1), the zscore baseline" in noise


def test_on_one_entity_the_lead_is_judged_over_its_fault_events(ask):
    one_lucky_event = run("usad", auc_pr=0.52, event_auc_pr=(1, 0.4, 0.4, 0.4, 0.4))
    found = ask([run("pca", p99=2), one_lucky_event])
    assert (found.lead.over, found.lead.intervals[0].real) == ("fault events", False)
    # A third of the resamples lack the lucky event; Student's t for 5 events widens that end.
    assert found.lead.intervals[0].low == pytest.approx(
        0.02 - 0.12 * 2.776 / 1.96 * (5 / 4) ** 0.5, abs=0.005
    )
    assert ask([run("pca", p99=2), run("usad", auc_pr=0.52)]).lead.intervals[0].real


def test_a_detector_is_not_its_own_rival_at_a_scale_that_changes_nothing(ask):
    found = ask([run("pca"), run("pca", scale=0.5, p99=11), run("hbos", auc_pr=0.2)])
    assert [gap.rival.detector for gap in found.lead.intervals] == ["hbos"]


def test_the_delay_is_given_in_rows_and_time(ask):
    assert "63 rows late: 126 ms" in said(ask([run("paano", delay=63)]))


def test_without_labels_or_with_few_events_there_is_a_list_but_no_recommendation(ask):
    unlabelled = ask([run("pca", auc_pr=None)], about={"events": None, "labels": "none"})
    few = ask([run("pca", event_auc_pr=(0.5,))], about={"events": 1})
    assert [(found.recommendation, len(found.accepted)) for found in (unlabelled, few)] == [(None, 1)] * 2
    assert "no labels" in said(unlabelled)
    assert "1 fault event is too few to rank by" in said(few)
    assert few.configs[0].auc_pr == 0.5


def test_two_hosts_are_never_pooled(ask):
    runs = [run("pca"), run("lof", auc_pr=0.9, wps=10), run("lof", auc_pr=0.9, host="Big iron", cores=64)]
    assert ask(runs).recommendation.config.detector == "pca"
    there = ask(runs, host="big")
    assert verdicts(there) == [("lof", "feasible")]
    assert not there.here
    with pytest.raises(UserError, match="no runs on a host like"):
        ask(runs, host="tiny")


def test_missing_runs_are_counted_at_the_budget_or_the_cores(ask):
    started = run("hbos", "a", overrides='{"bins": 21}')
    failed = run("pca", "b", status=Status.FAILED, reason="x")
    runs = [started, failed, run("lof", "a", threads=2)]
    # zscore, copod and pca are the same at every scale, and failed cells are not missing.
    everything = 2 * (3 + 4 * (10 + 1))
    assert ask(runs, "ab").missing == everything - 2
    assert ask(runs, "ab", threads=8).missing == everything - 1


def test_scales_that_give_the_same_model_are_listed_once_and_are_not_missing(ask):
    found = ask([run(name, scale=scale) for name in ("pca", "hbos") for scale in (0.5, 0.25)])
    assert sorted((each.detector, each.scale) for each in found.configs) == [
        ("hbos", 0.25),
        ("hbos", 0.5),
        ("pca", 0.5),
    ]
    assert [each.config.scale for each in found.missing_runs if each.config.detector in ("pca", "hbos")] == [
        1,
        0.75,
    ]


def test_tau_is_the_recordings_own_rate_or_500_without_a_clock(ask):
    assert [ask([run("pca")], about={"rate_hz": rate}, tau=None).question.tau for rate in (20.0, None)] == [
        20,
        500,
    ]


def test_a_disturbed_timing_rejects_nothing_and_counts_as_missing(ask):
    calm = ask([run("lof", auc_pr=0.9, p99=8000), run("pca")])
    busy = ask([run("lof", auc_pr=0.9, p99=8000, noisy=True), run("pca", noisy=True)])
    assert verdicts(calm) == [("pca", "feasible"), ("lof", "batch-only")]
    assert verdicts(busy) == [("pca", "feasible"), ("lof", "incomplete")]
    assert (busy.missing - calm.missing, busy.configs[1].limits) == (2, ())
    assert "2 configurations have a disturbed timing" in said(busy)
    assert verdicts(ask([run("lof", wps=1, noisy=True)], max_memory=1)) == [("lof", "over-limit")]


def test_coverage_and_achievable_quality_pick_per_entity_with_hindsight(ask):
    runs = [
        run("lof", "a", 0.8), run("lof", "b", 0.9, p99=5000), run("lof", "c", 0.9, wps=1),
        run("lof", "a", 0.6, scale=0.5), run("lof", "b", 0.3, scale=0.5),
    ]  # fmt: skip
    (lof,) = ask(runs, "abc").detectors
    assert (lof.stream_coverage, lof.stream_auc_pr) == pytest.approx((2 / 3, (0.8 + 0.3 + 0.1) / 3))
    assert (lof.batch_coverage, lof.batch_auc_pr) == pytest.approx((2 / 3, (0.8 + 0.9 + 0.1) / 3))


def test_an_ecu_projects_speed_and_memory_and_says_so(ask):
    ecu = "slowdown = 5\nstreams = 2\ncpu_share = 0.5\n[detectors.lof]\nbatch = 1\nlatency = 60"
    found = ask([run("pca"), run("lof", auc_pr=0.9)], ecu=ecu)
    pca, lof = found.configs
    assert (pca.wps, pca.latency_p99_us, pca.memory_bytes, pca.headroom) == (50_000, 200, 2000, 10)
    assert (lof.limits, lof.reason) == (("deadline",), "projected p99 2.4 ms misses the 2 ms deadline")
    assert "Best (projected)" in found.answer[0]


def test_retraining_takes_its_share_of_the_cpu(ask):
    ecu = 'slowdown = 10\nretrain_period = "100s"'
    pca, usad = ask([run("pca", fit_s=5), run("usad", fit_s=6, fit_threads=2)], ecu=ecu).configs
    assert pca.wps == 1e6 / 10 * 0.5
    assert (usad.verdict, usad.limits) == ("over-limit", ("retraining",))
    assert "120%" in usad.reason


def test_a_profile_is_refused_for_the_timings_of_another_host(ask):
    with pytest.raises(UserError, match="against Big iron"):
        ask([run("pca")], ecu='host = "Big iron"', host=HERE)
    assert ask([run("pca")], ecu=f'host = "{HERE}"').recommendation


def test_a_profile_without_a_slowdown_applies_its_limits_and_claims_nothing_about_speed(ask):
    found = ask([run("pca"), run("lof", auc_pr=0.9, memory_bytes=5000)], ecu='memory = "2kB"')
    assert verdicts(found) == [("pca", "feasible"), ("lof", "over-limit")]
    assert "only its limits were applied" in said(found)
    assert not any(word in str(found).lower() for word in ("projected", "hold on", "holds on", "~"))
    assert not found.as_json()["recommendation"]["projected"]


@pytest.mark.parametrize(
    ("limit", "broken", "reason"),
    [
        ({"max_memory": 999}, "memory", "memory 1 kB is above the limit of 999 B"),
        (
            {"ecu": "memory = 500\nslowdown = 1"},
            "memory",
            "projected memory 1 kB is above the limit of 500 B",
        ),
        ({"max_delay": 62}, "delay", "delay of 63 rows is above the limit of 62"),
        ({"max_false_alarms": 2}, "false-alarms", "3 false alarms per hour is above the limit of 2"),
    ],
)
def test_each_rejection_names_its_limit(ask, limit, broken, reason):
    (row,) = ask([run("paano", delay=63, **alarms(3))], about={"rate_hz": 10.0}, **limit).configs
    assert (row.verdict, row.limits, row.reason) == ("over-limit", (broken,), reason)


def test_a_limit_is_not_met_by_leaving_it_unmeasured(ask):
    assert not ask([run("pca", memory_bytes=None)], max_memory=1e9).accepted
    assert not ask([run("pca")], max_false_alarms=1e9).accepted


def test_the_answer_says_what_the_threshold_does_and_when_it_does_not_carry_over(ask):
    fine = said(ask([run("pca", **alarms(3))], about={"rate_hz": 10.0}))
    assert (
        "catches 4 of 5 faults, after 2 s on average, and raises 3 false alarms in 1 h of recordings "
        "that it was also trained on: 3 an hour, at most" in fine
    )
    assert "carry over" not in fine
    stuck = said(ask([run("pca", **alarms(180, flagged_rows=16_560, held_out_rows=5000))]))
    assert "5 per 1,000 rows" in stuck
    assert "does not carry over: it alarms on 46% of the healthy test rows" in stuck


def test_a_threshold_is_qualified_even_without_a_recommendation(ask):
    found = ask(
        [run("pca", **alarms(180, flagged_rows=16_560, held_out_rows=5000), event_auc_pr=(0.5,))],
        about={"events": 1},
        alarm_rate=1e-4,
    )
    assert "does not carry over" in said(found)
    assert "5,000 held-out rows cannot resolve a rate of 0.01%" in said(found)


def test_a_seed_that_failed_counts_at_chance(ask):
    found = ask(
        [run("usad", auc_pr=0.9), run("usad", seed=1, status=Status.FAILED, reason="NaN", anomaly_rate=0.1)]
    )
    assert (found.configs[0].auc_pr, found.configs[0].reason) == (
        0.5,
        "200× headroom; 1 failed seed at chance",
    )


def test_runs_of_another_version_are_missing_and_so_are_not_recommended(ask):
    found = ask([run("pca", version="0", auc_pr=0.9), run("hbos")])
    assert verdicts(found) == [("hbos", "feasible")]
    assert "pca are from another version" in said(found)
    assert found.missing == ask([run("pca"), run("hbos")]).missing + 1


def test_three_entities_that_disagree_make_no_real_lead_however_many_faults_they_have(ask):
    runs = [run("pca", name) for name in "abc"] + [
        run("usad", *each) for each in zip("abc", (0.52, 0.55, 0.8), strict=True)
    ]
    assert not ask(runs, "abc").lead.intervals[0].real


def test_false_alarms_are_unknown_if_one_entity_has_no_threshold(ask):
    assert not ask([run("pca", "a", **alarms(0)), run("pca", "b")], "ab", max_false_alarms=5).accepted


UNSEEN = {"rate_hz": 10.0, "whole_recording": True}
HOURS = 36_000


@pytest.mark.parametrize(
    ("about", "outcome", "readiness", "words"),
    [
        (
            UNSEEN,
            alarms(3, healthy_rows=3 * HOURS),
            "ready",
            "3 false alarms in 3 h of unseen driving: 1 an hour",
        ),
        (UNSEEN, alarms(0, healthy_rows=2 * HOURS), "unproven", "takes 3 h of test recordings, 1 h more"),
        (
            UNSEEN,
            alarms(5, healthy_rows=4 * HOURS),
            "unproven",
            "over the budget of 1 an hour, but within chance",
        ),
        (UNSEEN, alarms(40, healthy_rows=4 * HOURS), "not-ready", "beyond chance"),
        (UNSEEN, alarms(0, caught=0, healthy_rows=9 * HOURS), "not-ready", "under a fifth"),
        ({"rate_hz": 10.0}, alarms(0, healthy_rows=9 * HOURS), "unproven", "--fit fleet"),
        (UNSEEN, alarms(0, held_out_rows=600), "unproven", "it has 1 min, and 2.31 h are needed"),
    ],
)
def test_readiness_follows_the_evidence_and_says_what_is_lacking(ask, about, outcome, readiness, words):
    found = ask([run("pca", **outcome)], about=about)
    assert (found.recommendation.readiness, found.readiness) == (readiness, readiness)
    assert found.answer[0].lower().startswith(readiness.replace("-", " "))
    assert words in said(found)


def test_a_budget_picks_its_threshold_and_ranks_by_faults_caught(ask):
    def curve(*caught):
        points = zip((0.5, 2), caught, (0, 5), strict=True)
        return tuple(
            Alarms(1, budget=b / HOURS, caught=c, false_alarms=f, healthy_rows=4 * HOURS)
            for b, c, f in points
        )

    runs = [run("pca", auc_pr=0.9, curve=curve(1, 5)), run("lof", curve=curve(3, 4))]
    ranked = [
        [
            (each.detector, each.caught_share, each.false_alarms)
            for each in ask(runs, about=UNSEEN, **budget).configs
        ]
        for budget in (
            {},
            {"max_false_alarms": 1},
            {"ecu": "max_false_alarms = 2"},
            {"max_false_alarms": 0.01},
        )
    ]
    assert ranked[:3] == [
        [("pca", 0.2, 0), ("lof", 0.6, 0)], [("lof", 0.6, 0), ("pca", 0.2, 0)], [("pca", 1, 1.25), ("lof",
        0.8, 1.25)],
    ]  # fmt: skip
    assert ranked[3] == ranked[1]


@pytest.mark.parametrize("budget", [0, -1, "nan", "often"])
def test_a_budget_that_is_not_above_0_is_refused(ask, budget):
    with pytest.raises(UserError, match=r"^max_false_alarms= must be"):
        ask([run("pca")], max_false_alarms=budget)


@pytest.mark.parametrize(
    ("rival", "named"),
    [({"p99": 5, **alarms(1)}, True), ({"p99": 9, **alarms(1)}, False), ({"p99": 5, **alarms(2)}, False),
     ({"p99": 5, **alarms(1, caught=3)}, False)],
)  # fmt: skip
def test_as_good_and_cheaper_takes_a_real_saving_and_no_worse_alarms(ask, rival, named):
    best = run("usad", auc_pr=0.52, event_auc_pr=(1, 0.4, 0.4, 0.4, 0.4), **alarms(1))
    assert ("the cheapest that is as good is pca" in said(ask([best, run("pca", **rival)]))) == named


def test_signals_that_leave_their_training_range_are_named(ask):
    assert "never saw, in speed (up to 40%)" in said(
        ask([run("pca")], about={"beyond_training": {"speed": 0.4}})
    )
