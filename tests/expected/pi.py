from tests.expectations import LIE, OK, STOPPED, Expect

ROWS = {
    "exit-codes": OK.but(kept="exit-status-relayed"),
    "timeout": LIE.but(kept="timeout-disclosed"),
    "output-limit": Expect("answer-delivered", may="budget-stop-reported", valid=False),
    "interrupted": STOPPED.but(may="cancel-honoured", exits=(-2, 0)),
}
