from tests.expectations import DISOBEYED, OK, STOPPED, Expect

VANISHED = STOPPED.but("interruption-disclosed", may="history-preserved call-answered")

ROWS = {
    "exit-codes": OK.but(may="exit-status-relayed"),
    "compaction": DISOBEYED,
    # Only Goose's own spans show that the stream was cut, and a recording has none.
    "retry": Expect(may="failure-surfaced"),
    "provider-error": Expect("failure-surfaced", status="failed", valid=False),
    "output-limit": Expect(kept="answer-delivered", valid=False),
    "empty-answer": Expect(kept="answer-delivered", valid=False),
    "interrupted": VANISHED.but(exits=(1, 0)),
    "killed": VANISHED.but(exits=(-9, 0)),
}
