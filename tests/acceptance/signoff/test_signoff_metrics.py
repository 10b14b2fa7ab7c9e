"""The lag metric and the alerts, from pages as stock clients write them, with the real promtool."""

import pytest
import yaml

from acceptance.signoff.alerts import Alerts
from acceptance.signoff.lag import lag_findings
from acceptance.signoff.promtool import AlertRules
from acceptance.signoff.series import Change
from simulator.core.errors import InputError
from simulator.target.scrapes import read_page

NOW = 1_800_000_000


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


def judge(tmp_path, alert, rules, before, after, clean=None, ours_alone=True):
    file = tmp_path / "rules.yml"
    file.write_text(yaml.safe_dump({"groups": [{"name": "sync", "rules": rules}]}))
    alerts = Alerts(AlertRules([file]), change(clean or before, before), ours_alone=ours_alone)
    return list(alerts.judge(alert, change(before, after), "its cause"))


@pytest.mark.parametrize(
    ("rule", "found"),
    [
        ({"expr": "increase(dlq_total[5m]) > 0"}, []),
        (
            {
                "expr": 'sum by (code) (dlq_total{job="sync", namespace=~"pin.*"}) > 0',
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
    group = "{name: a, rules: [{alert: A, expr: 'x > 0'}]}"
    (file := tmp_path / "rules.yml").write_text(f"kind: PrometheusRule\nspec: {{groups: [{group}]}}\n")
    assert AlertRules([file]).series == {"x"}
