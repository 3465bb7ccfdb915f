from collections import Counter, defaultdict, deque

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from fedfair.federation.state import NamedState, from_bytes, to_bytes

ATOMS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()


@given(st.recursive(ATOMS, lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(ATOMS, inner)))
def test_plain_data_comes_back_with_its_types(value):
    assert repr(from_bytes(to_bytes({"it": value}))["it"]) == repr(value)


def test_arrays_keep_their_type_layout_and_identity():
    columns, records = np.arange(6, dtype="f4").reshape(2, 3).T, np.ones(2, [("frame", "u1", (2, 2)), ("ok", "?")])
    columns.flags.writeable = False
    state = {"pair": [columns, columns], "records": records, "scalar": np.float32(0.1), "none": np.empty((0, 3))}
    state |= {"word": np.str_("a"), "strided": np.arange(9)[::2], "count": Counter("aab"), "recent": deque([1], 3)}
    state |= {"tensors": [torch.ones(2), torch.zeros(3, dtype=torch.int8)]}
    rng = np.random.default_rng(3)
    assert from_bytes(to_bytes({"rng": rng}))["rng"].random() == rng.random()
    back = from_bytes(to_bytes(state))
    assert repr(back) == repr(state)
    assert back["pair"][0] is back["pair"][1]
    assert (back["pair"][0].flags.f_contiguous, back["pair"][0].flags.writeable) == (True, False)


def test_named_state_restores_helpers_in_place():
    class Holder:
        def __init__(self, owner=None):
            self.owner, self.seen, self.helper = owner, defaultdict(list), None if owner else Holder(self)

    first, second = Holder(), Holder()
    states = [NamedState({"it": each}, constant=()) for each in (first, second)]
    first.helper.seen[3].append(0.5)
    assert states[1].restore(states[0].save(round=7)) == {"round": 7}
    assert (second.helper.owner, second.helper.seen[3], second.helper.seen[4]) == (second, [0.5], [])
