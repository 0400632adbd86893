"""Streams that come back to a core that they have passed, so that `fast` meets a stage twice."""

import numpy as np

from engine.parts import Script, along, vector, words_of
from wsesim import Layout, array, i16, input_queue, output_queue, u32, var


def circulate(self):
    count, again = self.count, self.again
    self.out[:count] = self.words[:count]
    self.out[:again] = self.back[:again]
    self.out[:count] = self.back[:count] + self.words[:count]
    self.words[:count] = self.back[:count]


def relay(self):
    count = self.count
    self.out[:count] = self.back[:count]


def test_a_sum_that_follows_a_forward_in_a_full_loop_is_not_forwarded(simulate):
    """Each row is a loop of its own, with other lengths."""
    counts, agains = (grid.reshape(-1, 1) for grid in np.mgrid[8:14, 1:41])
    words = words_of(0, 16)
    head = Script(
        circulate,
        count=var(i16, counts),
        again=var(i16, agains),
        words=array(u32, 16, words),
        out=output_queue(0, 0),
        back=input_queue(1, 1),
    )
    tail = Script(relay, count=var(i16, 2 * counts + agains), back=input_queue(0, 0), out=output_queue(1, 1))
    layout = Layout(2, len(counts))
    layout.place(head, layout.x == 0)
    layout.place(tail, layout.x == 1)
    runtime = simulate(along(along(layout, 0, 0, 1), 1, 1, 0))
    for y, (count, again) in enumerate(np.hstack([counts, agains])):
        expected = np.roll(words[:count], -again) + words[:count]
        assert vector(runtime, "words", 0, y)[:count] == expected.tolist(), (count, again)
