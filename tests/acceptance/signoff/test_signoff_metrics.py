"""The lag metric and the alerts, from pages as stock clients write them, with the real promtool."""

import pytest
import yaml

from acceptance.example import TARGET_FILE
from acceptance.signoff.alerts import Alerts, read_rules
from acceptance.signoff.lag import lag_findings
from acceptance.signoff.promtool import AlertRules
from acceptance.signoff.series import Change, Prometheus
from simulator.core.errors import InputError
from simulator.target import Target, load_target
from simulator.target.reference import REFERENCE_FILE
from simulator.target.scrapes import read_page
from simulator.target.settings import Metrics, Settings, Start

NOW = 1_800_000_000
SILENT, UNJUDGED = [("fail", "alert-silent")], [("inconclusive", "not-checked")]


def change(before, after):
    return Change(read_page(before + "\n")._replace(at=NOW), read_page(after + "\n")._replace(at=NOW + 1))


def severities(findings):
    return [(finding.severity, finding.check) for finding in findings]


@pytest.mark.parametrize(
    ("before", "after", "ours_alone", "severity"),
    [
        ("lag 0.1", "lag 1200.4", True, None),
        ('lag{type="city"} 0.1', 'lag{type="city"} 0.1\nlag{type="country"} 1201', True, None),
        ("lag_sum 9e6\nlag_count 7", "lag_sum 9002400.5\nlag_count 9", True, None),
        ("lag_sum 1\nlag_count 7", "lag_sum 1.02\nlag_count 8", True, "fail"),
        ("lag 100", "lag 1200400", True, "fail"),
        ("other 1", "other 2", True, "fail"),
        ("lag_sum 1\nlag_count 7", "lag_sum 1210\nlag_count 90", False, None),
        ("lag 0.1", "lag 0.2", False, "inconclusive"),
    ],
    ids=[
        "gauge",
        "by type",
        "summary",
        "from the broker's time",
        "in ms",
        "absent",
        "among others",
        "overwritten",
    ],
)
def test_lag_is_measured_from_created_at(before, after, ours_alone, severity):
    found = lag_findings("lag", change(before, after), "a city", NOW - 1200, ours_alone=ours_alone)
    check = "lag-metric" if severity == "fail" else "not-checked"
    assert severities(found) == [(severity, check)] * bool(severity)


def alerts_of(tmp_path, rules, clean, ours_alone=True, **settings):
    file = tmp_path / "rules.yml"
    file.write_text(yaml.safe_dump({"groups": [{"name": "sync", "rules": rules}]}))
    metrics = Metrics("unused", rules=file.name, **{"names": {"lag_seconds": "lag"}} | settings)
    target = Target(
        tmp_path / "t.toml", Settings(1, start=Start(["x"]) if ours_alone else None, metrics=metrics)
    )
    return Alerts(read_rules(target), clean, target)


def judge(tmp_path, alert, rules, before, after, clean=None, **settings):
    alerts = alerts_of(tmp_path, rules, change(clean or before, before), **settings)
    return list(alerts.judge(alert, change(before, after), "its cause"))


@pytest.mark.parametrize(
    ("rule", "found"),
    [
        ({"expr": "increase(dlq_total[5m]) > 0"}, []),
        (
            {
                "expr": 'sum by (code) ({__name__=~"dlq_.*"}) > 0',
                "keep_firing_for": "5m",
            },
            [],
        ),
        ({"expr": "increase(dlq_total[5m]) > 10"}, [("fail", "alert-silent")]),
        ({"expr": "increase(dlq_total[5m]) > 0", "for": "10m"}, [("fail", "alert-silent")]),
        ({"expr": 'dlq_total{code="other"} > 0'}, [("fail", "alert-silent")]),
        ({"expr": "dlq_total >= 0"}, [("fail", "alert-noisy")]),
        ({"expr": 'increase(kafka_topic_offset{topic="dlq"}[5m]) > 0'}, [("inconclusive", "not-checked")]),
    ],
)
def test_one_dead_letter_raises_an_alert(tmp_path, rule, found):
    pages = 'dlq_total{code="iso"} 0', 'dlq_total{code="iso"} 1'
    assert severities(judge(tmp_path, "alert-dead-letter", [{"alert": "Trouble", **rule}], *pages)) == found


def test_a_counter_that_first_shows_at_one_has_no_increase(tmp_path):
    rules = [{"alert": "Dlq", "expr": "increase(dlq_total[5m]) > 0"}]
    [finding] = judge(tmp_path, "alert-dead-letter", rules, "other 1", "other 1\ndlq_total 1")
    assert finding.severity == "fail"
    assert "misses a first value" in finding.evidence[-1]


def test_the_alert_for_dead_letters_does_not_stand_for_the_one_for_conflicts(tmp_path):
    rules = [{"alert": "Dlq", "expr": "dlq_total > 0"}, {"alert": "Watchdog", "expr": "vector(1)"}]
    [finding] = judge(tmp_path, "alert-conflict", rules, "dlq_total 0", "dlq_total 1")
    assert (finding.severity, finding.title) == ("fail", "there is no alert for its cause")


def test_an_alert_that_other_traffic_may_have_raised_blames_nobody(tmp_path):
    rules = [{"alert": "Conflict", "expr": "conflicts > 0"}]
    found = judge(tmp_path, "alert-conflict", rules, "conflicts 3", "conflicts 4", ours_alone=False)
    assert severities(found) == [("inconclusive", "not-checked")]


@pytest.mark.parametrize(("limit", "found"), [(900, []), (900_000, [("fail", "alert-silent")])])
def test_lag_lasts_while_events_flow_and_may_be_recorded_first(tmp_path, limit, found):
    rules = [
        {"alert": "Lag", "expr": f"sync:mean > {limit} and rate(lag_count[5m]) > 0", "for": "15m"},
        {"record": "sync:mean", "expr": "rate(lag_sum[5m]) / rate(lag_count[5m])"},
    ]
    pages = "lag_sum 1\nlag_count 8", "lag_sum 1201\nlag_count 9"
    assert severities(judge(tmp_path, "alert-lag", rules, *pages, clean="lag_sum 0.5\nlag_count 4")) == found


def test_a_time_on_the_page_keeps_up_with_the_clock(tmp_path):
    rules = [{"alert": "Lag", "expr": "time() - newest_created_at > 900"}]
    pages = f"newest_created_at {NOW}", f"newest_created_at {NOW - 1200}"
    assert judge(tmp_path, "alert-lag", rules, *pages, clean=f"newest_created_at {NOW - 1}") == []


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("groups: [", "rules.yml:1"),
        ("just words", "not Prometheus rules"),
        ("groups: [{name: a, rules: [{alert: A, expr: 'sum('}]}]", "would not load"),
    ],
)
def test_rules_that_prometheus_would_not_load_are_wrong_input(tmp_path, text, said):
    (file := tmp_path / "rules.yml").write_text(text)
    with pytest.raises(InputError, match=said):
        AlertRules([file])


def test_a_kubernetes_resource_holds_rules_too(tmp_path):
    group = "{name: a, labels: {team: pin}, query_offset: 1m, rules: [{alert: A, expr: 'x > 0'}]}"
    (file := tmp_path / "rules.yml").write_text(f"kind: PrometheusRule\nspec: {{groups: [{group}]}}\n")
    assert [rule.expression for rule in AlertRules([file]).rules] == ["x > 0"]


@pytest.mark.parametrize(
    ("matchers", "labels", "found", "said"),
    [
        ('job="no-such-job"', {}, UNJUDGED, "add metrics.labels.job"),
        ('team!="other"', {"job": "sync"}, UNJUDGED, "add metrics.labels.team"),
        ('job="no-such-job"', {"job": "sync"}, SILENT, 'dlq_total{job="sync", code="iso"} changed by 1'),
        ('job="sync", team=~"pin.*", env!="qa"', {"job": "sync", "team": "pin-1", "env": ""}, [], ""),
        ('code="x", exported_code="iso"', {"code": "x"}, [], ""),
    ],
)
def test_a_label_that_prometheus_adds_must_be_stated(tmp_path, matchers, labels, found, said):
    rules = [
        {"record": "sync:dlq", "expr": f"dlq_total{{{matchers}}}"},
        {"alert": "A", "expr": "sync:dlq > 0"},
    ]
    pages = 'dlq_total{code="iso"} 0', 'dlq_total{code="iso"} 1'
    findings = judge(tmp_path, "alert-dead-letter", rules, *pages, labels=labels)
    assert severities(findings) == found
    assert said in "".join(line for it in findings for line in (it.title, *it.evidence))


@pytest.mark.parametrize(
    ("expression", "settings", "found"),
    [
        ("errors_total > 0", {}, UNJUDGED),
        ('errors_total{job="contract-sync"} > 0 # contract', {"labels": {"job": "contract-sync"}}, UNJUDGED),
        ("errors_total > 5", {}, SILENT),
        ("errors_total > 0", {"alerts": {"contract": "Errors"}}, []),
        ("errors_total > 0", {"names": {"contract_mismatch": "errors_total"}}, []),
    ],
)
def test_a_rule_is_not_an_alert_s_own_just_because_it_fires(tmp_path, expression, settings, found):
    rules, pages = [{"alert": "Errors", "expr": expression}], ("errors_total 0", "errors_total 1")
    assert severities(judge(tmp_path, "alert-contract", rules, *pages, **settings)) == found


def test_a_rule_that_the_target_file_names_must_exist(tmp_path):
    with pytest.raises(InputError, match=r"metrics\.alerts\.lag.* no alert Lgo"):
        alerts_of(tmp_path, [{"alert": "Lag", "expr": "lag > 900"}], change("", ""), alerts={"lag": "Lgo"})


@pytest.mark.parametrize(
    ("matcher", "version", "found"),
    [
        ('le="900"', 2, []),
        ('le="900"', 3, SILENT),
        ('le="900.0"', 3, []),
        ('le="900"', None, UNJUDGED),
        ('le=~"900(.0)?"', None, []),
    ],
)
def test_prometheus_3_stores_a_bucket_s_bound_as_a_float(tmp_path, matcher, version, found):
    rules = [{"alert": "Lag", "expr": f"sum(rate(lag_count[5m])) > sum(rate(lag_bucket{{{matcher}}}[5m]))"}]
    page = '# TYPE lag histogram\nlag_bucket{{le="900"}} {}\nlag_count {}'.format
    findings = judge(tmp_path, "alert-lag", rules, page(2, 2), page(2, 3), page(1, 1), prometheus=version)
    assert severities(findings) == found
    assert found != UNJUDGED or "set metrics.prometheus" in findings[0].title


@pytest.mark.parametrize(
    ("written", "stored"),
    [("1", "1.0"), ("0.990", "0.99"), ("9e2", "900.0"), ("3600000.0", "3.6e+06"), ("+Inf", "+Inf")],
)
def test_prometheus_3_spells_a_quantile_likewise(written, stored):
    page = read_page(f'# TYPE lag summary\nlag{{quantile="{written}"}} 1\n')
    [series] = page.values
    assert [Prometheus(version, {}).stores(series, page)["quantile"] for version in (2, 3)] == [
        written,
        stored,
    ]


@pytest.mark.parametrize(
    ("expression", "found"),
    [
        ("rate(lag_sum[5m]) / rate(lag_count[5m]) > 900", SILENT),
        ('up{job="sync"} == 0', []),
        ('up{job="no-such-job"} == 0', SILENT),
        ('up{namespace="pin"} == 0', UNJUDGED),
        ("absent(lag_count)", []),
        ("time() - progress > 900", []),
        ("time() - progress > 900000", SILENT),
        ('sum(kafka_consumergroup_lag{consumergroup="sync"}) > 0', UNJUDGED),
        ("consumer_running == 0", UNJUDGED),
    ],
)
def test_a_stopped_consumer_raises_an_alert(tmp_path, expression, found):
    page = "lag_sum {0}\nlag_count {0}\nprogress {1}\nconsumer_running 1".format
    rules = [{"alert": "Trouble", "expr": expression, "for": "15m"}]
    alerts = alerts_of(tmp_path, rules, change(page(1, NOW), page(2, NOW + 1)), labels={"job": "sync"})
    assert severities(alerts.judge_stop()) == found


def test_a_rule_that_the_parser_does_not_know_blames_nobody(tmp_path):
    rules = [{"alert": "Dlq", "expr": r"dlq_total{code=~`\w+`} > 0"}]
    found = judge(tmp_path, "alert-dead-letter", rules, 'dlq_total{code="a"} 0', 'dlq_total{code="a"} 1')
    assert severities(found) == UNJUDGED


@pytest.mark.parametrize(
    ("file", "name"),
    [
        (REFERENCE_FILE, "handbook_sync_lag_seconds"),
        (TARGET_FILE.with_name("signoff.toml"), "example_lag_seconds"),
    ],
    ids=["reference", "example"],
)
def test_our_own_rules_see_late_events_and_a_stop_on_prometheus_2_and_3(file, name):
    def page(timely, late):
        counts = f'{name}_bucket{{le="900"}} {timely}\n{name}_count {timely + late}\n{name}_sum {late * 1200}'
        return f"# TYPE {name} histogram\n{counts}\nhandbook_sync_progress_timestamp_seconds {NOW + timely}"

    target = load_target(file)
    alerts = Alerts(read_rules(target), change(page(1, 0), page(2, 0)), target)
    assert [*alerts.judge("alert-lag", change(page(2, 0), page(2, 1)), "lag"), *alerts.judge_stop()] == []
