from checkrein.collector.analysis.output import differences

FAILURE = "FAILED tests/test_tax.py::test_rounding"


def test_a_failure_is_looked_for_only_in_the_start_of_a_long_difference(monkeypatch):
    def shown(lines_before):
        original = "begun\n" + "all is well\n" * lines_before + FAILURE + "\nall is well" * 100
        return differences.marked(original, "begun")[0]

    monkeypatch.setattr(differences, "_SEARCHED", 1000)
    assert FAILURE in shown(50)
    assert FAILURE not in shown(100)
