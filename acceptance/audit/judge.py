"""Takes every record through the judge: the small handbooks first, then the cities, and their regions last."""

from collections import defaultdict
from collections.abc import Callable

from acceptance.audit.findings import Audit, Findings
from acceptance.audit.messages import SharedIds, place_letters, sort_messages
from acceptance.audit.problems import Divergence
from acceptance.audit.regions import Regions
from acceptance.audit.rejections import judge_letters, judge_silence
from acceptance.audit.rows import judge_row
from acceptance.audit.sight import Log, Sight
from acceptance.audit.sources import Progress, Sources, last_time
from acceptance.audit.store import PUBLISHED, SENT, Trail
from acceptance.audit.ties import Ties
from acceptance.audit.trace import Trace, Version
from acceptance.audit.versions import Versions, duplicate
from simulator.core.handbooks import CODED, DEAD_LETTER_TOPIC, KINDS, OUT_TOPIC, PLURAL, SOURCE_TOPIC, Kind

_RECORDS_A_REPORT = 2000


def judge(
    sources: Sources, keep: Callable[[Divergence], bool], progress: Progress = lambda *_: None
) -> Audit:
    """Of the differences, those that `keep` refuses are only counted."""
    return _Judge(sources, keep, progress).judge()


def with_blind_spots(audit: Audit) -> Audit:
    """Retention always hides some records. A handbook of which nothing could be checked is another matter."""
    sources = audit.sources
    for kind in SOURCE_TOPIC:
        outputs = sources.logs[OUT_TOPIC[kind]]
        if sources.store.counts[kind, SENT] and not (outputs.ends or outputs.seen or kind in sources.tables):
            audit.doubts.append(
                f"the {PLURAL[kind]} cannot be checked: add their outgoing topic, or their table"
            )
    if not (audit.states_compared or audit.doubts):
        audit.doubts.append("no row or outgoing event could be held against a message of Talent's")
    return audit


class _Judge:
    def __init__(self, sources: Sources, keep: Callable[[Divergence], bool], progress: Progress) -> None:
        self._sources, self._store, self._progress = sources, sources.store, progress
        self._doubts: list[str] = []
        self._done = 0
        end = sources.end or last_time(sources.logs.values())
        self._sights = {kind: self._sight(kind, end) for kind in KINDS}
        self._regions = Regions(self._sights["region"], self._store.trails("region"))
        self._ties = Ties(self._sights, self._regions)
        self._findings = Findings(Audit(sources, self._ties, end, self._doubts), keep)

    def _sight(self, kind: Kind, end: int) -> Sight:
        """The sync is not blamed for a topic of which nothing can be read."""
        sources, counts, readable = self._sources, self._store.counts, self._store.readable
        source: Kind = "city" if kind == "region" else kind
        inputs, outputs = sources.logs[SOURCE_TOPIC[source]], sources.logs[OUT_TOPIC[kind]]
        if counts[kind, PUBLISHED] and (kind, PUBLISHED) not in readable:
            self._doubts.append(
                f"no outgoing event of the {PLURAL[kind]} could be read: is the contract right?"
            )
            outputs = Log(until=0)
        if counts[source, SENT] and counts[kind, PUBLISHED] and (source, SENT) not in readable:
            self._doubts.append(
                f"no message about the {PLURAL[source]} could be read: is the contract right?"
            )
            inputs = Log()
        letters, table = sources.logs[DEAD_LETTER_TOPIC], sources.tables.get(kind)
        return Sight(kind, sources.terms, inputs, outputs, letters, table, end)

    def judge(self) -> Audit:
        for kind in CODED:
            traces = self._handbook(kind)
            for trace in traces:
                judge_silence(trace, self._ties)
            self._ties.codes[kind].find_shared(self._ties.publishes_actions)
            for trace in traces:
                self._finish(trace)
        for trace in self._handbook("city"):
            self._finish(trace)
        for trace in self._regions.judged() if "RegionId" not in self._store.unjudged.get("city", ()) else ():
            self._finish(trace)
        for kind, reasons in self._sources.terms.setup.left_out.items():
            if self._store.counts[kind, SENT] and self._store.unjudged.get(kind):
                self._doubts += [f"not every field is judged, as {why}" for why in reasons]
        return self._findings.concluded()

    def _handbook(self, kind: Kind) -> list[Trace]:
        """Finishes the cities that it can. Returns the records that have to wait for all the others."""
        sight, shared = self._sights[kind], self._store.shared_message_ids(kind)
        waiting: list[Trace] = []
        sharing: defaultdict[str | None, list[tuple[Version, Trace]]] = defaultdict(list)
        for number, trail in enumerate(self._store.trails(kind), 1):
            self._done += len(trail.sent) + len(trail.events) + len(trail.rows)
            if not number % _RECORDS_A_REPORT:
                self._progress("Judging", self._done, self._store.counts.total())
            trace = self._traced(trail, sight, shared)
            marked = [message for message in trace.applied if message.message_id in shared] if shared else ()
            for message in marked:
                sharing[message.message_id].append((trace.applied[message], trace))
            if kind == "city" and not (trace.owed or marked):
                self._finish(trace)
            else:
                trace.slim()
                waiting.append(trace)
        for versions in sharing.values():
            _across_records(versions)
        return waiting

    def _traced(self, trail: Trail, sight: Sight, shared: SharedIds) -> Trace:
        if not sight.outputs.until and (sight.kind, PUBLISHED) not in self._store.readable:
            trail.events = []
        trace = Trace(trail, sight)
        versions = Versions(trace)
        versions.follow_events()
        if sight.table:
            judge_row(trace, versions, sight.table)
        if trace.letters:
            place_letters(trace)
        sort_messages(trace, shared)
        if sight.kind == "city":
            self._ties.judge_city(trace)
            self._regions.learn(trace)
        else:
            self._ties.learn(trace)
        self._findings.note_answers(trace)
        return trace

    def _finish(self, trace: Trace) -> None:
        if trace.owed or trace.skipped or trace.repeats:
            judge_silence(trace, self._ties)
        if trace.rejections:
            judge_letters(trace, self._ties)
        self._findings.add(trace)


def _across_records(versions: list[tuple[Version, Trace]]) -> None:
    """R2: one MessageId changed several records."""
    (first, owner), *later = sorted(versions, key=lambda pair: pair[0].time)
    for version, trace in later:
        if first.cause and trace is not owner and not version.fault and not version.shown.forced:
            version.fault = duplicate(trace, first.cause, first.time, version)
