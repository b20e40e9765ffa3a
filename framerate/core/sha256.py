"""SHA-256 that goes on from a saved state, which hashlib cannot. It is slow, so it is for short messages."""

from __future__ import annotations

import struct
from typing import NamedTuple

WORD = 2**32 - 1
PRIMES = [number for number in range(2, 312) if all(number % divisor for divisor in range(2, number))]
FIRST_WORDS = tuple(int(prime**0.5 % 1 * 2**32) for prime in PRIMES[:8])
ROUND_CONSTANTS = [int(prime ** (1 / 3) % 1 * 2**32) for prime in PRIMES]


class Sha256(NamedTuple):
    words: tuple[int, ...] = FIRST_WORDS
    length: int = 0  # of the message so far
    rest: bytes = b""  # what follows its last whole block

    def after(self, message: bytes) -> Sha256:
        data, words = self.rest + message, self.words
        whole = len(data) // 64 * 64
        for block in struct.iter_unpack(">16I", data[:whole]):
            words = _compressed(words, list(block))
        return Sha256(words, self.length + len(message), data[whole:])

    def hexdigest(self) -> str:
        padding = b"\x80" + bytes((55 - self.length) % 64) + (8 * self.length).to_bytes(8)
        return struct.pack(">8I", *self.after(padding).words).hex()


def _turned(word: int, *places: int) -> int:
    """The exclusive or of the word's rotations by each of `places`."""
    doubled, result = word << 32 | word, 0
    for place in places:
        result ^= doubled >> place
    return result & WORD


def _compressed(words: tuple[int, ...], schedule: list[int]) -> tuple[int, ...]:
    while len(schedule) < 64:
        early, late = schedule[-15], schedule[-2]
        mixed = (_turned(early, 7, 18) ^ early >> 3) + (_turned(late, 17, 19) ^ late >> 10)
        schedule.append((schedule[-16] + schedule[-7] + mixed) & WORD)
    a, b, c, d, e, f, g, h = words
    for constant, word in zip(ROUND_CONSTANTS, schedule, strict=True):
        first = h + _turned(e, 6, 11, 25) + (e & f ^ ~e & g) + constant + word
        second = _turned(a, 2, 13, 22) + (a & b ^ a & c ^ b & c)
        a, b, c, d, e, f, g, h = (first + second) & WORD, a, b, c, (d + first) & WORD, e, f, g
    return tuple((old + new) & WORD for old, new in zip(words, (a, b, c, d, e, f, g, h), strict=True))
