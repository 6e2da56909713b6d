"""The one place where users' text is made safe for Markdown, which Streamlit renders in labels and alerts."""

import re

_SPECIAL = re.compile(r"[\\`*\[\]<>$~|&#]|(?<![^\W_])_|_(?![^\W_])|:(?=[^\W\d])|^[-+=:]|(?<=^\d)[.)](?= |$)")
# Links, emoji, icons and arrows are found after escapes are resolved, so an invisible word joiner has to break them.
_FOUND_LATER = re.compile(r":(?=//|[\w+/-]+:)|www(?=\.)|@(?=\w)|-(?=-|>)|<(?=-)|^\d\d+(?=[.)]( |$))", re.IGNORECASE)


def md(value: object) -> str:
    """`value` as literal text on one line: no image is fetched, and no link, formula or style is made."""
    line = " ".join(str(value).split())
    return _SPECIAL.sub(r"\\\g<0>", _FOUND_LATER.sub("\\g<0>\u2060", line))
