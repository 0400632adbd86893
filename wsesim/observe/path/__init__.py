"""The critical path: the chain of events, each of which waited for the one before, that sets a run's length.

A first run logs every move. `walk` follows that log back from the end. A replay then records what the cores
did while the path ran through them, and `assembly` puts both together as a `CriticalPath`.
"""
