from tests.expectations import LIE, OK, STOPPED, Expect

ROWS = {
    "exit-codes": OK.but(kept="exit-status-relayed"),
    "timeout": LIE.but(may="timeout-disclosed processes-cleaned-up"),
    "output-limit": Expect("answer-delivered", may="budget-stop-reported", valid=False),
    "interrupted": STOPPED.but(
        "cancel-honoured", may="interruption-disclosed result-intact", exits=(-2, 0)
    ),
}
