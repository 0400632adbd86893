"""Who goes first among colors or threads, in all lanes at once: the one that has waited longest."""

from __future__ import annotations

from wsesim.engine.fast.lookup import in_epoch
from wsesim.engine.fast.state import EPOCH, PRIORITY_BITS, RESOURCES, Contest, Patch, Rival
from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.jit.planes import NO_LANES, Plane, filled, has, merged, only, with_lane
from wsesim.engine.jit.primitives import bit_length, bits

_EPOCH_BITS = 3


@inline
def rival_at(contest: Contest, number: int) -> Rival:
    return contest.rivals[contest.rows[number]]


@compiled
def arbitrate(patch: Patch, contest: Contest, numbers: int, contested: Plane, now: int) -> None:
    """The rivals have entered their moves of this cycle. Take back those that lose."""
    place, contenders = in_epoch(now), 0
    for number in bits(numbers):
        rival = rival_at(contest, number)
        rival.undecided, rival.outranked = rival.moved[place] & contested, NO_LANES
        contenders |= bool(rival.undecided) << number
    count = _list_clashes(patch, contest, contenders, now)
    # Each round, the lanes win that no undecided rival outranks, and those that clash with them lose.
    while contenders:
        for index in range(count):
            clash = patch.clashes[index]
            first, second = contest.rivals[clash.first], contest.rivals[clash.second]
            second.outranked |= clash.first_wins & first.undecided
            first.outranked |= clash.second_wins & second.undecided
        for index in range(count):
            clash = patch.clashes[index]
            first, second = contest.rivals[clash.first], contest.rivals[clash.second]
            second.moved[place] &= ~(clash.first_wins & first.undecided & ~first.outranked)
            first.moved[place] &= ~(clash.second_wins & second.undecided & ~second.outranked)
        for number in bits(contenders):
            rival = rival_at(contest, number)
            rival.undecided &= rival.outranked & rival.moved[place]
            rival.outranked = NO_LANES
            contenders ^= (not rival.undecided) << number


@inline
def _list_clashes(patch: Patch, contest: Contest, contenders: int, now: int) -> int:
    count = 0
    for number in bits(contenders):
        for later in bits(contenders & (-2 << number)):
            first, second, shared = rival_at(contest, number), rival_at(contest, later), NO_LANES
            for resource in range(RESOURCES):
                shared |= first.wants[resource] & second.wants[resource]
            shared &= first.undecided & second.undecided
            if shared:
                clash = patch.clashes[count]
                clash.first, clash.second = contest.rows[number], contest.rows[later]
                clash.second_wins = _outranks(second, first, shared, now)
                clash.first_wins = shared ^ clash.second_wins
                count += 1
    return count


@inline
def _outranks(rival: Rival, other: Rival, tied: Plane, now: int) -> Plane:
    """Where it has the higher priority, or else the earlier last move."""
    wins = NO_LANES
    for bit in range(PRIORITY_BITS - 1, -1, -1):
        wins |= tied & rival.priority[bit] & ~other.priority[bit]
        tied &= ~(rival.priority[bit] ^ other.priority[bit])
    for age in range(1, EPOCH):
        own, others = rival.moved[in_epoch(now - age)], other.moved[in_epoch(now - age)]
        wins |= tied & others & ~own
        tied &= ~(own | others)
    bit = bit_length(now + EPOCH)
    while tied and bit:
        bit -= 1
        wins |= tied & other.stamp[bit] & ~rival.stamp[bit]
        tied &= ~(rival.stamp[bit] ^ other.stamp[bit])
    return wins


@inline
def stamp_epoch(rival: Rival, now: int) -> bool:
    """In an epoch's last cycle, enter each lane's last move in its stamp. Returns whether any has moved."""
    moved = NO_LANES
    for place in range(EPOCH):
        moved |= rival.moved[place]
    if not moved:
        return False
    for bit in range(_EPOCH_BITS):
        plane = rival.stamp[bit]
        for place in range(EPOCH):
            plane = plane | rival.moved[place] if place >> bit & 1 else plane & ~rival.moved[place]
        rival.stamp[bit] = plane
    for bit in range(_EPOCH_BITS, bit_length(now + EPOCH)):
        rival.stamp[bit] = merged(rival.stamp[bit], moved, filled((now + EPOCH) >> bit & 1))
    return True


@inline
def note_move(rival: Rival, lane: int, cycle: int, now: int) -> None:
    """Remember a move, if it lies within an epoch before `now`."""
    if max(now - EPOCH, 0) <= cycle < now:
        rival.moved[in_epoch(cycle)] |= only(lane)


@compiled
def set_ready(rival: Rival, lane: int, ready: int, now: int) -> None:
    """`ready` is the cycle after the lane's last move, as in the model."""
    note_move(rival, lane, ready - 1, now)
    for bit in range(bit_length(now + EPOCH) if ready else 0):
        rival.stamp[bit] = with_lane(rival.stamp[bit], lane, (ready - 1 + EPOCH) >> bit)


@compiled
def ready_of(rival: Rival, lane: int, now: int) -> int:
    """The cycle after the lane's last move before `now`, or 0."""
    for age in range(1, EPOCH):
        if has(rival.moved[in_epoch(now - age)], lane):
            return now - age + 1
    stamp = 0
    for bit in range(bit_length(now + EPOCH)):
        stamp |= has(rival.stamp[bit], lane) << bit
    return max(stamp - EPOCH + 1, 0)
