"""Every check, once. `make docs` writes docs/checks.md from this table."""

from typing import Literal, NamedTuple

from simulator.core.findings import Severity
from simulator.core.history import Setup, View

# binding: the use case says so. ruling: only we do (†). untested: something was not put to the test.
Weight = Literal["binding", "ruling", "untested", "remark"]
Changes = Literal[
    "anything", "value", "time", "last digits", "events", "checkpoint", "letter", "rejection", "same fields"
]


class Check(NamedTuple):
    name: str
    rule: str  # the one that it is listed under; a finding cites another if that one was at work
    requirement: str  # in the use case's own terms
    weight: Weight
    finds: str
    unless: str = ""  # when a binding check rests on a ruling after all
    needs: View | None = None  # beside Kafka
    late: bool = False  # an output that is still on its way may clear it
    timed: bool = False  # it rests on how long something took, so a crowded machine may cause it
    changes: Changes | None = None  # of its record from then on, where it is no failure; see `excuses.py`

    def severity(self, setup: Setup, *, excused: bool = False, optional: bool = False) -> Severity:
        assert self.unless or self.weight != "binding" or not excused, f"nothing excuses {self.name}"
        if optional or self.weight == "remark" or ((excused or self.weight == "ruling") and not setup.strict):
            return "note"
        return "inconclusive" if self.weight == "untested" or self.needs in setup.blind else "fail"


_ODD = (
    "the sync drops such irregular or far-future messages, "
    "or a newer waiting version was dead-lettered in its place"
)
_BURST = "it is in the burst that caused the first event"
_FREE = "an invalid, waiting, rejected or repeated message may have written it"

# fmt: off
CHECKS = {check.name: check for check in (
    Check("dropped-for-contract", "R1", "error-contract-version", "binding",
          "A message was dropped for its ContractVersion.", _ODD, late=True, changes="anything"),
    Check("duplicate-applied", "R2", "step-2", "binding", "A repeated MessageId changed a record.",
          "the first was stale, or came over an hour before", changes="anything"),
    Check("duplicate-published", "R2", "step-2", "binding", "A duplicate published its record again.", _BURST,
          changes="events"),
    Check("duplicate-rejected", "R2", "step-2", "binding", "A duplicate was dead-lettered.",
          "it is invalid, or the first was stale", changes="rejection"),
    Check("taken-for-duplicate", "R2", "step-2", "binding",
          "A message was skipped, though its MessageId was rejected before or is another handbook's.", _ODD, late=True,
          changes="anything"),
    Check("invalid-applied", "R3", "step-3", "binding", "An invalid message changed a record.",
          "it has its required fields and CreatedAt", changes="anything"),
    Check("code-not-cased", "R3", "step-3", "binding", "An ISO code was kept in the wrong letter case."),
    Check("name-not-cut", "R3", "step-3", "binding", "A name of over 1,000 characters was kept."),
    Check("name-cut-unevenly", "R3", "step-3", "binding",
          "Names are not all cut at one length in one unit, or not as the target file declares."),
    Check("time-zone", "R3", "step-6", "binding", "CreatedAt was read in the wrong time zone.",
          "CreatedAt itself is irregular, as a time with no offset is", changes="anything"),
    Check("valid-rejected", "R3", "step-3", "binding", "A valid message was dead-lettered.",
          "it is irregular, and the sync applied none like it", changes="anything"),
    Check("lost-or-refused", "R3", "step-3", "untested",
          "An irregular or far-future message had no effect, and a fault or a bug explains that as well.", late=True,
          changes="anything"),
    Check("stray-dead-letter", "R3", "step-3", "binding", "A dead letter is about no message that was sent."),
    Check("invalid-dropped", "R3", "step-3", "ruling", "An invalid message left no dead letter.", late=True,
          changes="letter"),
    Check("name-cut-elsewhere", "R3", "step-3", "ruling", "A name was cut, but not at 200 characters.",
          changes="value"),
    Check("normalised-otherwise", "R3", "step-3", "ruling", "A field was trimmed or padded in another way.",
          changes="value"),
    Check("time-rounded", "R3", "step-6", "ruling", "Times are kept to 1 µs or 1 ms, not to 100 ns.",
          changes="last digits"),
    Check("other-error-code", "R3", "step-3", "ruling", "A rightly rejected message has a code of the sync's own.",
          changes="rejection"),
    Check("dead-letter-layout", "R3", "step-3", "ruling", "A dead letter lacks a header, or changes the message."),
    Check("stale-applied", "R4", "A1", "binding", "An event that was not newer changed a record.",
          "the times differ by less than the sync keeps", changes="anything"),
    Check("out-of-turn", "R4", "step-4", "binding", "Two events applied in the opposite order to their delivery.",
          "a fault came between", changes="anything"),
    Check("restored-without-cause", "R4", "A1", "binding", "A record was restored by no newer event."),
    Check("stale-published", "R4", "A1", "binding", "A stale message published its record again.", _BURST,
          changes="events"),
    Check("stale-rejected", "R4", "A1", "binding", "A stale message was dead-lettered.",
          "it was rejected as irregular, or its time is, or it is under 1 µs older, or also a geography conflict",
          changes="rejection"),
    Check("fresh-skipped", "R4", "step-4", "binding", "A message newer than the replica was skipped.", _ODD, late=True,
          changes="anything"),
    Check("overtaken", "R4", "step-4", "ruling", "A retried message was overtaken by a later one, and so stale.",
          changes="anything"),
    Check("future-rejected", "R4", "step-4", "ruling", "A message from far in the future was dead-lettered.",
          changes="anything"),
    Check("orphan-applied", "R5", "A2", "binding", "A city was applied before its country.", late=True),
    Check("never-retried", "R5", "A2", "binding", "A waiting city was not applied when its country came.",
          _ODD, late=True, changes="anything"),
    Check("gave-up-early", "R5", "A2", "binding", "A city was dead-lettered before its retry budget was spent."),
    Check("country-existed", "R5", "A2", "binding", "A city was dead-lettered though its country was there in time.",
          "the country was archived", changes="anything", timed=True),
    Check("waited-too-long", "R5", "A2", "binding", "A city still waited well past its retry budget.", needs="waiting",
          timed=True),
    Check("released-late", "R5", "A2", "ruling", "A city waited for its next retry after its country had come.",
          timed=True),
    Check("retried-out-of-order", "R5", "A2", "ruling", "Waiting messages were not retried in the order they came.",
          changes="anything"),
    Check("partition-paused", "R5", "A2", "remark", "A waiting city held up the messages behind it."),
    Check("code-shared", "R6", "INV-HND-2", "binding", "Two active records held one ISO code."),
    Check("rejected-applied", "R6", "A4", "binding", "A dead-lettered message is in the replica.", needs="replica"),
    Check("no-dead-letter", "R6", "A4", "binding", "A message that had to be rejected left no dead letter.",
          _ODD, late=True, changes="anything"),
    Check("baseless-conflict", "R6", "A4", "binding", "A message was rejected for a conflict that there was not.",
          "a city alone changed its country", late=True, changes="anything"),
    Check("geo-mismatch-applied", "R7", "INV-HND-3", "binding", "A region changed country, or took a foreign city."),
    Check("wrong-field", "R8", "step-6", "binding", "A field differs from the event that was applied."),
    Check("null-not-applied", "R8", "step-6", "binding", "A field that the event left empty kept its old value."),
    Check("wrong-last-event-at", "R8", "step-6", "binding", "LastEventAt is not the event's CreatedAt."),
    Check("uncaused-change", "R8", "step-6", "binding", "A record took a state that no message gave it."),
    Check("not-restored", "R8", "A3", "binding", "A newer event left a record archived.",
          _ODD, late=True, changes="anything"),
    Check("not-a-snapshot", "R8", "step-7", "binding", "An outgoing event has no payload with an id and a time."),
    Check("is-archived-missing", "R8", "step-7", "binding", "An outgoing event has no IsArchived."),
    Check("event-schema", "R8", "step-7", "binding", "An event of AC9 does not fit its JSON Schema.",
          "only the envelope differs"),
    Check("nulls-omitted", "R8", "step-7", "ruling", "An outgoing event leaves out its null fields."),
    Check("envelope", "R8", "step-7", "ruling", "An outgoing event has another envelope."),
    Check("message-id-reused", "R8", "step-7", "ruling", "Two states of a record went out under one MessageId."),
    Check("checkpoint-missing", "R8", "step-8", "binding", "An applied or rejected message left no checkpoint.",
          needs="checkpoints", late=True),
    Check("checkpoint-status", "R8", "step-8", "binding", "A checkpoint's status is not that of the last message.",
          _FREE, "checkpoints", late=True, changes="checkpoint"),
    Check("checkpoint-liveness", "R8", "step-4", "binding", "A checkpoint's LastEventId is not the last message's.",
          _FREE, "checkpoints", late=True, changes="checkpoint"),
    Check("checkpoint-time", "R8", "step-4", "ruling", "A checkpoint's LastEventAt is not the latest time seen.",
          needs="checkpoints", late=True),
    Check("region-unpublished", "R9", "step-7", "binding", "A region was not created, renamed or restored by its city.",
          "a coarser clock, or a stale city's region, would make it stale", late=True, changes="anything"),
    Check("region-republished", "R9", "step-7", "binding", "A region was published though nothing in it changed."),
    Check("region-rolled-back", "R9", "step-6", "binding", "An older city renamed a region.",
          "the times differ by less than the sync keeps", changes="anything"),
    Check("region-watermark", "R9", "step-6", "binding", "A region's LastEventAt is not that of its newest city.",
          "it is rounded or irregular, or was moved by an action or by a city that did not apply",
          "replica", late=True, changes="time"),
    Check("region-from-skipped-city", "R9", "step-6", "binding", "A city that did not apply changed its region.",
          "the city was stale or invalid", late=True, changes="anything"),
    Check("lost", "R10", "step-8", "binding", "A message left no event and no dead letter.", _ODD, late=True,
          changes="anything"),
    Check("stored-not-published", "R10", "step-8", "binding", "A change was never published.", late=True),
    Check("published-not-stored", "R10", "step-8", "binding", "The replica lacks what was published.", needs="replica"),
    Check("replica-differs", "R10", "step-8", "binding", "A row equals no event and no message.",
          needs="replica", late=True),
    Check("applied-late", "R10", "step-8", "binding", "A message took effect after the sync had shown itself done.",
          needs="replica"),
    Check("published-out-of-order", "R10", "step-7", "binding", "A record's events were published out of order."),
    Check("last-event-old", "R10", "step-7", "binding", "The last event on a key is not the latest state.", late=True),
    Check("wrong-key", "R10", "step-7", "binding", "An outgoing event is not keyed by its id."),
    Check("key-changed-partition", "R10", "step-7", "binding", "A record's events went to several partitions."),
    Check("subscriber-differs", "R10", "step-8", "binding", "A downstream that read it all differs from the replica."),
    Check("stuck", "R10", "step-8", "binding", "The sync exited, or made no progress for the whole deadline."),
    Check("repeat-renamed", "R10", "step-7", "ruling", "An event was sent again under another MessageId."),
    Check("commits-early", "R10", "step-8", "remark", "An offset was committed before its message was handled."),
    Check("commits-slowly", "R10", "step-8", "remark", "Offsets are committed only now and then, which slows runs."),
    Check("long-session", "R10", "step-8", "remark", "After a fault the sync stood still for long, which slows runs."),
    Check("rejected-in-outage", "R11", "error-infrastructure", "binding",
          "A valid message was dead-lettered during an outage."),
    Check("fault-left-out", "R11", "error-infrastructure", "remark",
          "An optional fault was not asked for, or could not be caused."),
    Check("row-deleted", "R12", "A6", "binding", "A row disappeared from the replica.", needs="replica"),
    Check("tombstone", "R12", "A6", "binding", "A tombstone was published."),
    Check("archived-by-sync", "R12", "A6", "binding", "A record was archived by no administrator."),
    Check("action-without-effect", "R12", "A3", "binding", "An archive or restore said done, and changed nothing.",
          needs="replica"),
    Check("action-unpublished", "R12", "A3", "ruling", "An administrator's action published nothing.", late=True,
          changes="events"),
    Check("action-refused", "R12", "A3", "ruling", "An archive, or a restore with no clash, was refused.",
          changes="anything"),
    Check("archive-moved-time", "R12", "A3", "ruling", "An archive or restore changed LastEventAt.",
          changes="anything"),
    Check("candidate-missing", "R13", "A6", "binding", "The report leaves out a record that the window did not see.",
          "an invalid message or an action touched it in the window"),
    Check("candidate-was-seen", "R13", "A6", "binding", "The report names a record that the window saw.",
          "no valid message about it, under a new MessageId, came in the window"),
    Check("candidate-not-active", "R13", "A6", "binding", "The report names an archived or unknown record.", late=True),
    Check("topic-not-compacted", "", "step-7", "binding", "An outgoing topic lets a record's last event expire."),
    Check("topic-not-replicated", "", "error-infrastructure", "binding",
          "The sync made a topic with fewer replicas than the cluster's default of three."),
    Check("log-incomplete", "", "logs", "binding", "No log entry gives a message's outcome with its ids and times."),
    Check("lag-metric", "", "handbook_sync_lag_seconds", "binding", "The lag metric does not show an event's age."),
    Check("alert-silent", "", "", "binding", "No alert fires on one of the use case's four causes, or on a stop."),
    Check("alert-noisy", "", "", "binding", "One of the four alerts fires on clean traffic."),
    Check("load-gate", "", "load", "binding", "A sign-off's load run missed its rate or its lag."),
    Check("upgrade-failed", "", "upgrade", "binding",
          "A migration failed, or a build did not start on the other's data or beside it."),
    Check("rollback-refused", "", "rollback", "remark", "The old build did not start on the new build's database."),
    Check("expectation", "", "", "binding", "What a scenario expects did not hold.",
          "it is marked `ruling`, or an earlier choice of the sync's own explains each difference", late=True),
    Check("not-checked", "", "", "untested", "What a scenario expects could not be seen."),
    Check("field-left-out", "", "", "untested", "A field has no slot, and is expected or not declared absent."),
    Check("retries-ran-out", "", "", "untested", "A city's retries ended before the scenario got to its next step.",
          timed=True),
    Check("unavailable", "", "", "untested", "A fault or an action could not be done."),
    Check("no-sign-of-life", "", "", "untested", "The sync published and stored nothing."),
    Check("not-run", "", "", "untested", "A case was not run, for the reason given."),
    Check("production", "", "", "remark", "Production's captured output differs from what the rules give."),
)}
# fmt: on
