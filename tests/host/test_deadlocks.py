"""What a run says when it comes to rest with work left to do."""
# ruff: noqa: E501

import inspect

import numpy as np
import pytest

from broken_programs import (
    Peer,
    assert_says,
    diagnosis,
    flood,
    pair,
    placed,
    plain,
    receive,
    release,
    send_two,
)
from wsesim import (
    EAST,
    NORTH,
    RAMP,
    SOUTH,
    WEST,
    Deadlock,
    Fault,
    Layout,
    Runtime,
    StateMachine,
    Switch,
    control_task,
    data_task,
    export,
    f32,
    input_queue,
    output_queue,
    pe,
    state,
    task,
)


def test_two_pes_that_each_receive_first():
    error = diagnosis(pair(receive, receive, width=4))
    assert_says(
        error,
        """
        LINE: PE (0, 0), cycle N, state WORK: deadlock: 2 PEs wait for one another in a cycle
            self.data[:3] = self.inbox
          called from LINE: self.body(self)
          PE (0, 0), Peer, state WORK: the main thread waits to receive 3 more elements on color 5 (input queue 3), for PE (3, 0) to send
          PE (3, 0), Peer, state WORK: the main thread waits to receive 3 more elements on color 4 (input queue 3), for PE (0, 0) to send
          fix: let one PE send before it receives, or receive with pe.start
        """,
    )
    assert (error.pe, error.state, error.source.text) == ((0, 0), "WORK", "self.data[:3] = self.inbox")


def test_the_cycle_is_that_of_the_last_move(engine):
    runtime = Runtime(pair(send_two, receive), engine=engine)
    with pytest.raises(Deadlock) as caught:
        runtime.launch("main")
    assert caught.value.cycle == runtime.cycles > 200
    assert f", cycle {runtime.cycles}, " in str(caught.value)


def test_two_pes_that_each_send_first():
    error = diagnosis(pair(flood, flood))
    assert error.rule == "deadlock: 2 PEs wait for one another in a cycle"
    assert error.details[1].endswith("on color 4 (output queue 2), for PE (1, 0) to read")
    assert error.fix.startswith("these sends are longer than the buffers")


def test_a_long_cycle_is_shown_in_its_order_and_cut_short():
    layout = Layout(6)
    last = layout.x == 5
    sends_on, receives_on = np.where(last, 2, layout.x % 2), np.where(layout.x == 0, 2, 1 - layout.x % 2)
    layout.place(Peer(receive, sends_on, receives_on))
    layout.route(sends_on, RAMP, EAST, where=~last)
    layout.route(receives_on, WEST, RAMP, where=layout.x > 0)
    layout.route(2, np.where(last, RAMP, EAST), np.where(layout.x == 0, RAMP, WEST))
    assert_says(
        diagnosis(layout),
        """
        LINE: PE (0, 0), cycle N, state WORK: deadlock: 6 PEs wait for one another in a cycle
            self.data[:3] = self.inbox
          called from LINE: self.body(self)
          PE (0, 0), Peer, state WORK: the main thread waits to receive 3 more elements on color 2 (input queue 3), for PE (5, 0) to send
          PE (5, 0), Peer, state WORK: the main thread waits to receive 3 more elements on color 0 (input queue 3), for PE (4, 0) to send
          PE (4, 0), Peer, state WORK: the main thread waits to receive 3 more elements on color 1 (input queue 3), for PE (3, 0) to send
          PE (3, 0), Peer, state WORK: the main thread waits to receive 3 more elements on color 0 (input queue 3), for PE (2, 0) to send
          and so on through 2 more PEs, back to the first
          fix: let one PE send before it receives, or receive with pe.start
        """,
    )


def test_a_sender_that_sends_too_little():
    assert_says(
        diagnosis(pair(send_two, receive, width=5)),
        """
        LINE: PE (4, 0), cycle N, state WORK: deadlock: PE (0, 0) never sent what this waits for on color 4
            self.data[:3] = self.inbox
          called from LINE: self.body(self)
          PE (4, 0), Peer, state WORK: the main thread waits to receive 1 more element on color 4 (input queue 3)
          PE (0, 0), Peer, state WORK: has released the host; its last task ended at
              LINE: self.body(self)
            its code sends on output queue 2 at
              LINE: self.outbox[:] = self.data[:2]
          fix: make it send as many elements as are received here, and see that it gets that far
        """,
    )


def test_a_receiver_that_never_reads():
    assert_says(
        diagnosis(pair(flood, release, width=5)),
        """
        LINE: PE (0, 0), cycle N, state WORK: deadlock: PE (4, 0) never read what was sent to it on color 4
            self.outbox[:] = self.data
          called from LINE: self.body(self)
          PE (0, 0), Peer, state WORK: the main thread waits to send 72 more elements on color 4 (output queue 2)
          PE (4, 0), Peer, state WORK: has released the host; its last task ended at
              LINE: self.body(self)
            no vector statement in its code uses input queue 3
          wavelets of color 4 wait at PE (4, 0), in an input queue that nothing reads
          fix: make it receive as many elements as are sent, and see that it gets that far
        """,
    )


def test_one_receiver_of_a_multicast_holds_up_the_others():
    def body(self):
        if pe.x == 0:
            self.outbox[:] = self.data
        elif pe.x != 2:
            self.data[:] = self.inbox
        pe.release_host()

    layout = Layout(5)
    layout.place(Peer(body, 4, 4))
    layout.route(4, [RAMP, *[WEST] * 4], [EAST, *[EAST | RAMP] * 3, RAMP])
    error = diagnosis(layout)
    assert error.rule == "deadlock: PE (2, 0) never read what was sent to it on color 4"
    assert "4 PEs did not finish, all held up here. The others:" in error.details


def test_a_cycle_that_a_missing_sender_explains_is_not_blamed():
    class Middle(Peer):
        def __init__(self):
            super().__init__(self.both, 5, 4)
            self.other = input_queue(4, 6)

        @staticmethod
        def both(self):
            pe.start(self.data[:3], self.inbox)
            pe.start(self.data[3:6], self.other)

    layout = Layout(3)
    for x, kernel in enumerate([Peer(receive, 4, 5), Middle(), Peer(release, 6, 4)]):
        layout.place(kernel, layout.x == x)
    layout.route(4, [RAMP, WEST, 0], [EAST, RAMP, 0])
    layout.route(5, [EAST, RAMP, 0], [RAMP, WEST, 0])
    layout.route(6, [0, EAST, RAMP], [0, RAMP, WEST])
    error = diagnosis(layout)
    assert (error.pe, error.rule) == ((1, 0), "deadlock: PE (2, 0) never sent what this waits for on color 6")
    assert error.source.text == "pe.start(self.data[3:6], self.other)"


def test_a_task_on_the_way_to_the_release_is_blocked():
    def forget(self):
        pe.activate(self.finish)

    assert_says(
        diagnosis(pair(release, forget)),
        """
        LINE: PE (1, 0), cycle N, state WORK: the launch never ends: this PE has no task left to run, and has not released the host
            self.body(self)
          PE (1, 0), Peer, state WORK: has not released the host
            the task finish is activated, but is blocked
          Peer releases the host at
            LINE: pe.release_host()
          fix: see that every path leads there: each task on the way must be activated, and not blocked
        """,
    )


class Forgetful(StateMachine):
    @export
    def main(self):
        self.goto(self.LAST)

    @state
    def LAST(self):
        pe.block(self.unused)

    @task
    def unused(self):
        pass


def test_a_kernel_that_never_releases_the_host():
    layout = Layout(3, 2)
    layout.place(Forgetful())
    assert_says(
        diagnosis(layout),
        """
        LINE: PE (0, 0), cycle N, state LAST: the launch never ends: this PE has no task left to run, and has not released the host
            pe.block(self.unused)
          PE (0, 0) and 5 more in x 0..2, y 0..1, Forgetful, state LAST: has not released the host
          fix: call pe.release_host() when the work is done; Forgetful has no such call
        """,
    )


class Listener(Peer):
    def __init__(self, body, sends_on, receives_on):
        self.body, self.outbox = body, output_queue(2, sends_on)
        self.inbox = input_queue(3, receives_on, task=self.take)

    @data_task
    def take(self, word: f32):
        self.outbox[:] = word


def wait(self):
    pass


def test_a_data_task_that_gets_nothing():
    assert_says(
        diagnosis(pair(Listener(wait, 4, 5), release)),
        """
        LINE: PE (0, 0), cycle N, state WORK: deadlock: PE (1, 0) never sent what this waits for on color 5
            self.body(self)
          PE (0, 0), Listener, state WORK: has not released the host, and its data tasks get no wavelet of color 5
          PE (1, 0), Peer, state WORK: has released the host; its last task ended at
              LINE: self.body(self)
            no vector statement in its code uses output queue 2
          fix: make it send as many elements as are received here, and see that it gets that far; if nothing more is due, call pe.release_host() here
        """,
    )


def test_a_pe_that_has_finished_and_only_listens_is_no_part_of_a_cycle():
    error = diagnosis(pair(Listener(release, 4, 5), receive))
    assert error.rule == "deadlock: PE (0, 0) never sent what this waits for on color 4"


def test_a_task_that_a_waiting_main_thread_keeps_from_running():
    def hog(self):
        pe.unblock(self.finish)
        pe.activate(self.finish)
        receive(self)

    remark = "  the task finish is activated, but cannot start while the main thread waits"
    assert remark in diagnosis(pair(hog, release)).details


def test_a_receive_behind_a_control_wavelet():
    class Marked(Peer):
        @control_task(id=1)
        def mark(self):
            pass

    def mark_first(self):
        self.outbox[:] = pe.control(task=1)
        send_two(self)

    assert_says(
        diagnosis(pair(mark_first, Marked(receive, 5, 4))),
        """
        LINE: PE (1, 0), cycle N, state WORK: deadlock: a control wavelet on color 4 is ahead of the data, and no task takes it
            self.data[:3] = self.inbox
          called from LINE: self.body(self)
          PE (1, 0), Marked, state WORK: the main thread waits to receive 3 more elements on color 4 (input queue 3), behind a control wavelet
            a control task has a wavelet of color 4, but cannot start while the main thread waits
          fix: receive with pe.start, so that the core is free for a @control_task, or send the data first
        """,
    )


def routed(west, east, *route, **more):
    layout = placed(west, east, 3)
    layout.route(4, *route, **more)
    layout.route(5)
    return layout


def test_a_router_that_listens_elsewhere():
    layout = routed(
        flood, release, [RAMP, RAMP, WEST], [EAST, EAST, RAMP], switches=[Switch(rx=[0, WEST, 0])]
    )
    assert_says(
        diagnosis(layout),
        """
        LINE: PE (0, 0), cycle N, state WORK: deadlock: wavelets of color 4 wait at PE (1, 0), whose router does not listen to the west
            self.outbox[:] = self.data
          called from LINE: self.body(self)
          PE (0, 0), Peer, state WORK: the main thread waits to send 88 more elements on color 4 (output queue 2)
          fix: give that route rx=WEST, or advance its switch with a control wavelet
        """,
    )


def test_a_router_that_sends_elsewhere():
    layout = routed(
        release,
        receive,
        [RAMP, RAMP, WEST],
        [EAST, WEST, RAMP],
        switches=[Switch(rx=[EAST, WEST, 0], tx=[EAST, EAST, 0])],
    )
    error = diagnosis(layout)
    assert error.rule == "deadlock: the router of PE (1, 0) does not give color 4 to the east"
    assert error.source.text == "self.data[:3] = self.inbox"


def test_a_router_that_listens_to_a_dead_end():
    layout = routed(
        release, receive, [RAMP, EAST, WEST], [EAST, EAST, RAMP], switches=[Switch(rx=[0, WEST, 0])]
    )
    error = diagnosis(layout)
    assert error.rule.endswith("routed to PE (1, 0) from the west, but that router listens to another side")
    assert error.fix.startswith("give that route rx=WEST")


def answer_late(self):
    self.data[:3] = self.inbox
    pe.set_route(5, RAMP, WEST)
    self.outbox[:] = self.data[:3]
    pe.release_host()


def receive_and_send(self):
    self.data[:3] = self.inbox
    self.outbox[:] = self.data[:3]
    pe.release_host()


@pytest.mark.parametrize(
    ("asker", "rule"),
    [
        (2, "PE (2, 0) never sent what this waits for on color 4"),
        (0, "the route of color 5 breaks off at PE (1, 0)"),  # in a cycle, only the route can be mended
    ],
)
def test_a_route_that_its_pe_has_yet_to_set(asker, rule):
    layout = Layout(3)
    layout.place(Peer(receive if asker else receive_and_send, 4, 5), layout.x == 0)
    layout.place(Peer(answer_late, 5, 4), layout.x == 1)
    layout.place(Peer(release, 4, 6), layout.x == 2)
    layout.route(4, RAMP, WEST if asker else EAST, where=layout.x == asker)
    layout.route(4, EAST if asker else WEST, RAMP, where=layout.x == 1)
    layout.route(5, EAST, RAMP, where=layout.x == 0)
    layout.route(6)
    assert diagnosis(layout).rule == f"deadlock: {rule}"


def test_a_switch_that_never_turns_shows_where_the_wavelets_wait():
    layout = routed(
        send_two, receive, [RAMP, RAMP, WEST], [EAST, EAST, RAMP], switches=[Switch(rx=[0, WEST, 0])]
    )
    assert_says(
        diagnosis(layout),
        """
        LINE: PE (2, 0), cycle N, state WORK: deadlock: PE (1, 0) never sent what this waits for on color 4
            self.data[:3] = self.inbox
          called from LINE: self.body(self)
          PE (2, 0), Peer, state WORK: the main thread waits to receive 3 more elements on color 4 (input queue 3)
          PE (1, 0), no kernel: only routes
            it has no output queue on color 4
          wavelets of color 4 wait at PE (1, 0), whose router does not listen to the west
          fix: if the wavelets that wait are the ones wanted, advance that router's switch; or else make it send as many elements as are received here, and see that it gets that far
        """,
    )


@pytest.mark.parametrize("west", [send_two, flood])
def test_a_color_that_stays_in_teardown(west):
    layout = routed(west, receive, [RAMP, WEST, WEST], [EAST, EAST, RAMP], teardown=[False, True, False])
    error = diagnosis(layout)
    assert error.rule == "deadlock: color 4 is in teardown at PE (1, 0)"
    assert error.fix == "call pe.release_color(4) there, once its route is set"


def test_a_route_that_breaks_off():
    error = diagnosis(routed(release, receive, [0, WEST, WEST], [0, EAST, RAMP]))
    assert (error.pe, error.rule) == ((2, 0), "deadlock: the route of color 4 breaks off at PE (0, 0)")


def test_a_route_that_listens_past_the_rim():
    error = diagnosis(routed(release, receive, [0, 0, NORTH], [0, 0, RAMP]))
    assert error.rule == "deadlock: the route of color 4 breaks off at this PE"


def test_a_route_that_code_has_bent_into_a_circle():
    def bend(self):
        pe.set_route(4, WEST, WEST | RAMP)
        receive(self)

    layout = routed(release, bend, [0, EAST, 0], [0, EAST, 0])
    assert diagnosis(layout).rule.startswith("deadlock: color 4 goes round in a circle, which reaches ")


def test_a_send_without_a_route_that_waits():
    assert_says(
        diagnosis(routed(flood, release), Fault),
        """
        LINE: PE (0, 0), cycle N, state WORK: a wavelet of color 4 has no route: the router does not take that color from the ramp
            self.outbox[:] = self.data
          fix: route color 4 here with rx=RAMP, or do not send from this PE
        """,
    )


def test_a_send_without_a_route_that_fits_in_the_queue():
    def twice(self):
        self.outbox[:] = 1.0
        for _ in range(100):
            pass
        pe.release_host()

    error = diagnosis(routed(twice, release), Fault)
    assert error.rule.startswith("a wavelet of color 4 has no route")
    assert (error.pe, error.source.text, error.state) == ((0, 0), "self.outbox[:] = 1.0", None)
    assert 200 < error.cycle < 300  # when it was sent, long before the end


def test_a_wait_in_a_library_also_shows_the_programs_line(monkeypatch):
    def body(self):
        receive(self)

    monkeypatch.setattr("wsesim.errors._LIBRARIES", inspect.getfile(receive))
    layout = Layout(3)
    layout.place(Peer(body, 4, 5))
    layout.route(4)
    layout.route(5)
    assert [plain(line) for line in diagnosis(layout).details[-2:]] == [
        "    LINE: self.data[:3] = self.inbox",
        "    LINE: receive(self)",
    ]


def arm(self):
    pe.start(self.data[:2], self.inbox)
    pe.release_host()


def test_a_microthread_may_wait_for_a_later_launch(engine):
    class Later(Peer):
        @export
        def feed(self):
            send_two(self)

    with Runtime(pair(Later(release, 4, 5), arm), engine=engine) as runtime:
        runtime.write("data", 7, w=1)
        runtime.launch("main")
        runtime.launch("feed")
    assert runtime.read("data")[0, 1, :3].tolist() == [7, 7, 0]


def test_but_not_past_the_last(engine):
    runtime = Runtime(pair(release, arm), engine=engine)
    runtime.launch("main")
    with pytest.raises(Deadlock, match="microthread 3 waits to receive 2 more elements on color 4"):
        runtime.stop()


def test_nor_is_it_blamed_for_a_launch_that_never_ends():
    assert diagnosis(pair(arm, wait)).rule.startswith("the launch never ends")


def snake(body, width, height):
    """One chain through every PE, along the rows and back."""
    layout = Layout(width, height)
    eastward, rank = layout.y % 2 == 0, layout.y * width
    step = np.where(eastward, layout.x, width - 1 - layout.x)
    rank = rank + step
    layout.place(Peer(body, rank % 2, 1 - rank % 2))
    ahead = np.where(step == width - 1, SOUTH, np.where(eastward, EAST, WEST))
    behind = np.where(step == 0, NORTH, np.where(eastward, WEST, EAST))
    layout.route(rank % 2, RAMP, ahead, where=rank < width * height - 1)
    layout.route(1 - rank % 2, behind, RAMP, where=rank > 0)
    return layout


def drop_out(self):
    if pe.x > 0 or pe.y > 0:
        self.data[:2] = self.inbox
    if pe.x == 30 and pe.y == 6:
        return
    send_two(self)


def test_a_long_chain_is_followed_to_its_start_and_like_pes_are_grouped():
    assert_says(
        diagnosis(snake(drop_out, 48, 20)),
        """
        LINE: PE (31, 6), cycle N, state WORK: deadlock: PE (30, 6) never sent what this waits for on color 0
            self.data[:2] = self.inbox
          called from LINE: self.body(self)
          PE (31, 6), Peer, state WORK: the main thread waits to receive 2 more elements on color 0 (input queue 3)
          PE (30, 6), Peer, state WORK: has not released the host; its last task ended at
              LINE: self.body(self)
            its code sends on output queue 2 at
              LINE: self.outbox[:] = self.data[:2]
          642 PEs did not finish, all held up here. The others:
          PE (32, 6) and 639 more in x 0..47, y 6..19, Peer, state WORK: the main thread waits to receive 2 more elements on color 1 (input queue 3)
              LINE: self.data[:2] = self.inbox
          fix: make it send as many elements as are received here, and see that it gets that far
        """,
    )


def test_a_report_of_many_groups_stays_short():
    def body(self):
        if pe.x == 0:
            self.data[:1] = self.inbox
        elif pe.x == 1:
            self.data[:2] = self.inbox
        elif pe.x == 2:
            self.data[:3] = self.inbox
        elif pe.x == 3:
            self.data[:4] = self.inbox
        elif pe.x == 4:
            self.data[:5] = self.inbox
        else:
            self.data[:6] = self.inbox

    error = diagnosis(snake(body, 9, 4))
    assert len(str(error).splitlines()) <= 16
    assert error.details[-1] == "and 8 PEs in 2 other groups"
