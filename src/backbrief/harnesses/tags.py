"""Finds the `<tag>…</tag>` wrappers that harnesses put in messages, in time that grows only with the text."""


def inside(text: str, tag: str) -> str:
    """What the first such wrapper holds, or nothing if there is none."""
    return text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()


def without(text: str, tag: str) -> str:
    """The text around every such wrapper. One that is never closed stays."""
    opening, closing = f"<{tag}>", f"</{tag}>"
    kept, position = [], 0
    while (start := text.find(opening, position)) >= 0 and (end := text.find(closing, start)) >= 0:
        kept.append(text[position:start])
        position = end + len(closing)
    return "".join([*kept, text[position:]])
