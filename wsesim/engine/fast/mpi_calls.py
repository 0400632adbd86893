"""Calling MPI from compiled code. By way of Python, a swap would take longer than a quiet slice."""

# mypy: disable-error-code="empty-body"

from __future__ import annotations

from wsesim.engine.fast.state import Border, Crossing, Post
from wsesim.engine.jit.decorators import inline, intrinsic
from wsesim.engine.jit.primitives import address_of, release, try_change

_CROSSING_BYTES = Crossing.dtype.itemsize


@intrinsic(
    """
    %function = inttoptr i64 %code to ptr
    call i32 %function(i64 %data, i64 %count, i64 %kind, i64 %peer, i64 0, i64 %group, i64 %request)
    ret void
    """
)
def _begin(code: int, data: int, count: int, kind: int, peer: int, group: int, request: int) -> None:
    """MPI_Irecv or MPI_Isend. A handle is an integer or a pointer, and either goes in a register."""


@intrinsic(
    """
    %function = inttoptr i64 %code to ptr
    call i32 %function(i64 %request, i64 %flag, i64 %status)
    ret void
    """
)
def _test(code: int, request: int, flag: int, status: int) -> None:
    """MPI_Test, for which a request that has ended stays so."""


@inline
def begin_swap(post: Post, border: Border) -> None:
    room, size = border.inbox.length * _CROSSING_BYTES, (1 + border.count) * _CROSSING_BYTES
    receiving, sending = address_of(border.requests[0]), address_of(border.requests[1])
    _lock(post)
    _begin(post.receive, border.inbox.start, room, post.bytes, border.peer, post.group, receiving)
    _begin(post.send, border.outbox.start, size, post.bytes, border.peer, post.group, sending)
    release(post.lock, 0)
    border.messages += 1
    border.sent_bytes += size


@inline
def is_swapped(post: Post, border: Border) -> bool:
    ended = 0
    _lock(post)
    for number in range(2):
        request = address_of(border.requests[number])
        _test(post.test, request, address_of(border.has_ended), address_of(border.status[0]))
        ended += border.has_ended != 0
    release(post.lock, 0)
    return ended == 2


@inline
def _lock(post: Post) -> None:
    while not try_change(post.lock, 0, 1):
        continue
