import hashlib
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from framerate.core.files import fingerprint
from framerate.core.sha256 import Sha256


@given(st.binary(max_size=200), st.binary(max_size=200))
def test_sha256_goes_on_from_any_state(first, second):
    assert Sha256().after(first).after(second).hexdigest() == hashlib.sha256(first + second).hexdigest()


def test_a_fingerprint_sees_every_byte_within_its_budget_and_every_region_beyond():
    path, size = Path("file"), 2**20
    for budget, changed in ((size, 1), (size // 4, size // 4)):
        found = set()
        for place in (None, 0, size // 3, size - changed):
            data = bytearray(size)
            if place is not None:
                data[place : place + changed] = b"\1" * changed
            path.write_bytes(data)
            found.add(fingerprint([path], budget))
        assert len(found) == 4
