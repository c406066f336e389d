"""A Category's counts, invert and shared values."""

import pickle

import hypothesis
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import strategies as st

import tfdata_ext as tfe
from tests.columns.test_calendar import whole
from tests.columns.test_saved import VERSION_1, through_a_file
from tfdata_ext import Category

WORDS = st.none() | st.text("abc", max_size=2)


@hypothesis.settings(max_examples=40)
@hypothesis.given(
    st.lists(st.none() | st.lists(WORDS, max_size=4), min_size=1, max_size=12),
    st.none() | st.just(["b", "never"]),
    st.sampled_from([1, 3]),
    st.sampled_from([{}, {"min_count": 2}, {"max_size": 2}]),
)
def test_counts_are_those_of_the_ids_that_a_dataset_gives(lists, values, unknown, limits):
    table = {"c": pa.array(lists, pa.list_(pa.string()))}
    category = tfe.adapt(Category("c", values, unknown=unknown, **limits), table)
    ids = whole(table, category).flat_values
    np.testing.assert_array_equal(category.counts, np.bincount(ids, minlength=category.size))
    words = [word for own in lists for word in own or ()]
    assert category.invert(ids).tolist() == [w if w in category.values else None for w in words]


def test_labels_count_from_0_and_counts_are_kept(tmp_path):
    table = {"c": [7, 7, 8, None, 9]}
    found, given = tfe.adapt((Category("c", unknown=0), Category("c", [8, 7], unknown=0)), table)
    assert given.counts.tolist() == [1, 2]
    again = tfe.adapt(found, {"c": [9]})
    for own in (found, again, through_a_file(found, tmp_path), pickle.loads(pickle.dumps(found))):
        assert own.counts.tolist() == [2, 1, 1]
    assert found.invert([[0, 2], [-1, 3]]).tolist() == [[7, 9], [None, None]]
    with pytest.raises(TypeError, match="integers"):
        found.invert([0.5])


def test_without_counts_it_says_so():
    stored = tfe.load_columns(VERSION_1)[0]["ids"].names[0]
    unseen = tfe.adapt(Category("other", ["a"]), {"c": [1]})
    for category in (stored, unseen, tfe.adapt(Category("c", unknown=2**40), {"c": [1]})):
        with pytest.raises(ValueError, match="has no counts"):
            _ = category.counts
    with pytest.raises(ValueError, match="adapt"):
        _ = Category("c").counts


def test_shared_columns_get_one_vocabulary_and_each_is_counted_once():
    table = {"origin": ["OSL", "OSL", "LIM"], "dest": ["LIM", "LIM", None], "n": [1, 2, 3]}
    origin, dest = Category("origin", shared="port"), Category("dest", shared="port")
    columns = origin, dest, tfe.Cross([origin, dest], 9), Category("origin")
    origin, dest, cross, alone = tfe.adapt(columns, table)
    for own in (origin, dest, *cross.selectors):
        assert (own.values, own.counts.tolist()) == (["LIM", "OSL"], [1, 0, 3, 2])
    assert (alone.values, alone.counts.tolist()) == (["OSL", "LIM"], [0, 0, 2, 1])
    with pytest.raises(ValueError, match="min_count=1 and min_count=2"):
        tfe.adapt((columns[0], Category("dest", shared="port", min_count=2)), table)
    with pytest.raises(ValueError, match='"origin" and "n" share'):
        tfe.adapt((columns[0], Category("n", shared="port")), table)
