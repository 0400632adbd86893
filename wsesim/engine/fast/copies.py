"""The loops of movers. A word is named by how many remain with it, since a mover knows where it will end."""

from __future__ import annotations

from wsesim.engine.fast.lookup import word_at, words_to_wrap
from wsesim.engine.fast.state import LAG, Fabric, Mover, Shape
from wsesim.engine.jit.decorators import inline
from wsesim.engine.jit.primitives import VECTOR_WORDS, address_of, copy_some, load_word, prefetch, store_word
from wsesim.engine.model.arithmetic import NAN_32, compute_32
from wsesim.engine.model.state import Cursor, Thread
from wsesim.image.functions import Function
from wsesim.image.isa import NONE, Place


@inline
def source_of(mover: Mover, remaining: int) -> int:
    return word_at(mover.source.ring, mover.source.position - remaining)


@inline
def target_of(mover: Mover, remaining: int) -> int:
    return word_at(mover.target.ring, mover.target.position - remaining)


@inline
def in_sram(mover: Mover, remaining: int) -> int:
    return mover.sram - remaining * mover.stride


@inline
def fetch_sram(fabric: Fabric, mover: Mover, remaining: int) -> None:
    """The next words, from this one on."""
    for ahead in (0, LAG // 2, LAG):
        prefetch(fabric.words.start + 4 * in_sram(mover, max(remaining - ahead, 1)))


@inline
def fetch_words(fabric: Fabric, mover: Mover) -> None:
    """Those that it moves next. There is no branch, so some of these addresses mean nothing."""
    for ahead in (0, LAG // 2):
        remaining = mover.remaining - mover.ahead - ahead
        prefetch(fabric.rings.start + 4 * source_of(mover, remaining))
        prefetch(fabric.rings.start + 4 * target_of(mover, remaining))
        prefetch(fabric.words.start + 4 * in_sram(mover, remaining))


@inline
def copy_words(fabric: Fabric, mover: Mover, shape: int, remaining: int, count: int) -> None:
    last = remaining - count
    while remaining > last:
        most = min(remaining - last, VECTOR_WORDS if shape == Shape.FORWARD or mover.stride == 1 else 1)
        if shape == Shape.SEND:
            source = address_of(fabric.words[in_sram(mover, remaining)])
        else:
            source = address_of(fabric.rings[source_of(mover, remaining)])
            most = min(most, words_to_wrap(mover.source.ring, mover.source.position - remaining))
        if shape == Shape.RECEIVE:
            target = address_of(fabric.words[in_sram(mover, remaining)])
        else:
            target = address_of(fabric.rings[target_of(mover, remaining)])
            most = min(most, words_to_wrap(mover.target.ring, mover.target.position - remaining))
        copy_some(target, source, most)
        remaining -= most
    if shape != Shape.FORWARD and last:
        fetch_sram(fabric, mover, last)


@inline
def memory_operand(thread: Thread) -> Cursor:
    """The first that lies in memory, if any does."""
    if thread.destination.place == Place.MEMORY:
        return thread.destination
    return thread.a if thread.a.place == Place.MEMORY else thread.b


@inline
def compute_singles(fabric: Fabric, mover: Mover, thread: Thread, count: int) -> int:
    """Returns the number of the first word that makes a NaN, or `count`."""
    first_nan, done = count, 0
    while done < count:
        remaining, most = mover.remaining - done, count - done
        if thread.input != NONE:
            most = min(most, words_to_wrap(mover.source.ring, mover.source.position - remaining))
        if thread.output != NONE:
            most = min(most, words_to_wrap(mover.target.ring, mover.target.position - remaining))
        a, a_step = _operand(fabric, mover, thread, thread.a, source_of(mover, remaining), remaining)
        b, b_step = _operand(fabric, mover, thread, thread.b, source_of(mover, remaining), remaining)
        to, step = _operand(fabric, mover, thread, thread.destination, target_of(mover, remaining), remaining)
        function, factor = thread.function, thread.factor
        for number in range(done, done + most):
            word = compute_32(function, load_word(a), load_word(b), factor)
            store_word(to, word)
            if word == NAN_32 and function != Function.MOVE:
                first_nan = min(first_nan, number)
            a, b, to = a + a_step, b + b_step, to + step
        done += most
    if mover.remaining > count:
        fetch_sram(fabric, mover, mover.remaining - count)
    return first_nan


@inline
def _operand(
    fabric: Fabric, mover: Mover, thread: Thread, cursor: Cursor, in_ring: int, remaining: int
) -> tuple[int, int]:
    """The address of its next word, and the step from there."""
    if cursor.place == Place.QUEUE:
        return address_of(fabric.rings[in_ring]), 4
    if cursor.place != Place.MEMORY:
        return address_of(cursor.at), 0
    sram = mover.sram - memory_operand(thread).at - thread.remaining * mover.stride
    index = cursor.at + (thread.remaining - remaining) * cursor.stride
    return address_of(fabric.words[sram + index]), 4 * cursor.stride
