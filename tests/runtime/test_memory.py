from fastlogit.runtime import memory


def test_pages_are_reused_only_after_their_last_view_and_come_back_zeroed():
    array = memory.zeros((1000, 100))
    array[:] = 1
    view = array.T[3:5]
    del array
    other = memory.zeros((1000, 100))
    other[:] = 2
    assert (view == 1).all()
    del view, other
    assert not any(array.any() for array in [memory.zeros((1000, 100)) for _ in range(3)])


def test_what_is_kept_is_bounded():
    arrays = [memory.zeros((500_000,)) for _ in range(40)]
    del arrays
    assert sum(map(len, memory._spare)) <= memory.MOST_KEPT
