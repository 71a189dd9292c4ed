import pytest

from gpurt._core.threads import parallel_map


@pytest.mark.parametrize("count", [0, 1, 5000])
def test_results_come_in_the_order_of_the_items(count):
    assert parallel_map(str, range(count)) == list(map(str, range(count)))


def test_the_first_item_that_fails_gives_the_error():
    with pytest.raises(KeyError, match="700"):
        parallel_map(dict.fromkeys(range(700)).__getitem__, range(5000))
