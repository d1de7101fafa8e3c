"""Judges how the cost of a call grows with its input, by CPU time."""

import gc
import time

_STEP = 4
# A fourfold input takes 4 times as long if the cost is linear, and 16 times if it is quadratic.
# At first a linear part can hide a quadratic one, so less is enough to go on.
_SUSPECT_RATIOS = (5, 7, 7, 7)
_NOTICEABLE_SECONDS = 0.1
_FILLERS = (*" \t\n\r.-_/\\:=,;'\"`*#<>()[]{}|&$%@0aA", "\x1b[", "a ", "1 ", "a.", "a/", "$(", "\n ", "1,")


def pumped(text, chance):
    """Returns a function that makes `text` about so long, by repeating a slice of it or a filler within it."""
    start = chance.choice((0, chance.randint(0, len(text))))
    end = start + chance.choice((0, 1, 2, chance.randint(3, 12), chance.randint(3, 40), len(text)))
    unit = text[start:end] + chance.choice(("", "", " ", chance.choice(_FILLERS))) or chance.choice(_FILLERS)
    ending = chance.choice((text[start:], text[end:], "!"))
    return lambda size: text[:start] + unit * (size // len(unit) + 1) + ending


def assert_linear(call, sized, size, label):
    """Only a cost that outgrows its input twice running, and comes to something, is a finding."""
    seconds = _cpu_seconds(call, sized(size))
    for step, ratio in enumerate(_SUSPECT_RATIOS, 1):
        earlier, seconds = seconds, _cpu_seconds(call, sized(size * _STEP**step))
        if seconds < earlier * ratio:
            return
        assert step < 2 or seconds < _NOTICEABLE_SECONDS, (
            f"grows faster than its input: {label}, {earlier:.2f} s and then {seconds:.2f} s at {size * _STEP**step:,}"
        )


def _cpu_seconds(call, argument):
    gc.disable()
    try:
        began = time.process_time()
        call(argument)
        return time.process_time() - began
    finally:
        gc.enable()
