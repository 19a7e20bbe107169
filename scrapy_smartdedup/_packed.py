"""Pack hashes into byte strings, with a tenth of a set's memory and twice its time."""

from collections.abc import Sequence

_BUCKET = 96  # records per bucket, on average; `bytes.find` scans them in C


class PackedTable:
    """Holds keys that are already hashes, all of one width, each with an optional byte of value.

    It grows by linear hashing, one bucket at a time, so no insert waits for a full rehash.
    """

    __slots__ = ("_buckets", "_count", "_key", "_mask", "_record")

    def __init__(self, key_bytes: int, *, values: bool = False) -> None:
        self._key = key_bytes
        self._record = key_bytes + values
        self._buckets = [b""]
        self._mask = 1
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def _locate(self, key: bytes) -> tuple[int, int]:
        index = int.from_bytes(key, "little") & self._mask
        if index >= len(self._buckets):
            index &= self._mask >> 1
        bucket = self._buckets[index]
        at = bucket.find(key)
        while at > 0 and at % self._record:
            at = bucket.find(key, at + 1)
        return index, at

    def __contains__(self, key: bytes) -> bool:
        return self._locate(key)[1] >= 0

    def get(self, key: bytes) -> int | None:
        index, at = self._locate(key)
        return None if at < 0 else self._buckets[index][at + self._key]

    def put(self, key: bytes, value: bytes = b"", *, replace: bool = True) -> bool:
        """Return whether the key is new."""
        index, at = self._locate(key)
        bucket = self._buckets[index]
        if at >= 0:
            if value and replace:
                self._buckets[index] = (
                    bucket[: at + self._key] + value + bucket[at + self._record :]
                )
            return False
        self._buckets[index] = bucket + key + value
        self._count += 1
        if self._count > _BUCKET * len(self._buckets):
            self._split()
        return True

    def get_or_put(self, keys: Sequence[bytes], value: bytes) -> list[int | None]:
        """Return each key's value, or None where the key was new and has been given `value`.

        A page has hundreds of clauses, so this does `_locate`'s work without a call for each.
        """
        while self._count + len(keys) > _BUCKET * len(self._buckets):
            self._split()
        buckets, mask, width, record = self._buckets, self._mask, self._key, self._record
        size, number = len(buckets), int.from_bytes
        found: list[int | None] = []
        for key in keys:
            if (index := number(key, "little") & mask) >= size:
                index &= mask >> 1
            bucket = buckets[index]
            if (at := bucket.find(key)) > 0 and at % record:
                at = self._locate(key)[1]
            if at < 0:
                buckets[index] = bucket + (key + value)
                found.append(None)
            else:
                found.append(bucket[at + width])
        self._count += found.count(None)
        return found

    def _split(self) -> None:
        new = len(self._buckets)
        bit = (self._mask + 1) >> 1
        old = self._buckets[new - bit]
        byte, shift = divmod(bit.bit_length() - 1, 8)
        records = [old[at : at + self._record] for at in range(0, len(old), self._record)]
        flag = 1 << shift
        self._buckets[new - bit] = b"".join([one for one in records if not one[byte] & flag])
        self._buckets.append(b"".join([one for one in records if one[byte] & flag]))
        if new == self._mask:
            self._mask = self._mask * 2 + 1

    def dump(self) -> bytes:
        return b"".join(self._buckets)

    def load(self, records: bytes) -> None:
        for at in range(0, len(records), self._record):
            self.put(records[at : at + self._key], records[at + self._key : at + self._record])
