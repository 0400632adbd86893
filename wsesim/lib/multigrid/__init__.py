"""The parts of a multigrid cycle. Their calls block, so a part is plain code with no tasks.

Read `grid.py` first, then `smoothers.py`, `transfers.py` and `cycle.py`. The grid leaves all that
happens along one axis to `axis.py`, and the wavelets to `links.py`.
"""
