"""Watching what comes back from a reduced problem."""


def record_restored(monkeypatch, reduction):
    """A list that gains each solution which that kind of reduction restores."""
    found, restore = [], reduction.restore

    def spy(*arguments):
        found.append(restore(*arguments))
        return found[-1]

    monkeypatch.setattr(reduction, "restore", spy)
    return found
