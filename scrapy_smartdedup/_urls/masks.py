"""Write the numbers and hashes in a piece of a URL as `#`."""

from __future__ import annotations

import re

NUMBER = r"(?<![0-9A-Za-z])(?=[a-f]*\d)[0-9a-f]{7,64}(?![0-9A-Za-z])|\d+"
_NUMBER = re.compile(f"(%[0-9A-F]{{2}})|{NUMBER}")


def masked(text: str) -> str:
    return _NUMBER.sub(lambda match: match[1] or "#", text[:200].replace("*", "%2A"))
