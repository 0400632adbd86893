"""A profile in short, for a terminal or a notebook."""

from collections.abc import Iterator

from wsesim.errors import counted
from wsesim.observe.critical_path import CAUSES, NO_ADVICE, CriticalPath
from wsesim.observe.findings import Assumed
from wsesim.observe.notebook import Part
from wsesim.observe.profile import TOP_ROWS, Profile, share, short_code, short_place, top_parts, work_by

TOP_CLASHES, TOP_CONSTANTS = 3, 4


def profile_parts(profile: Profile) -> list[Part]:
    parts = [*top_parts(profile), _clashes(profile), _work(profile), _latencies(profile)]
    if path := profile.critical_path:
        parts += [_causes(path), _path_lines(path), Part([*_advice(profile)])]
    parts.append(Part([*_assumed(profile.assumed)]))
    return [part for part in parts if part.rows or (part.text and not part.headers)]  # no empty tables


def _assumed(assumed: Assumed) -> Iterator[str]:
    if top := list(assumed.cycles.items())[:TOP_CONSTANTS]:
        names = ", ".join(f"{name} {share(cycles, assumed.whole)}" for name, cycles in top)
        yield f"{assumed.share:.1%} of {assumed.of} rests on assumed constants: {names}."
    else:
        yield f"No cycle of {assumed.of} rests on an assumed constant."
    if assumed.declared:
        yield f"{share(assumed.declared, assumed.whole)} of it is the declared cost of routines."


def _clashes(profile: Profile) -> Part:
    pes, text = profile.by_state[..., 0, 0].size, []
    for clash in profile.clashes[:TOP_CLASHES]:
        lost = f"{clash.cycles / pes:,.0f} cycles of a mean PE"
        text.append(f"  {short_place(clash.source)}: {lost}, between {clash.arrays}")
        text.append(f"    {'fix: ' * (clash.cured > 0)}{clash.cure}")
    return Part(["Bank clashes:", *text] if text else [])


def _work(profile: Profile) -> Part:
    types = work_by(profile, lambda work: work.operation)
    flops, size = profile.work_by_state.sum(axis=0).tolist()
    rate = flops / max(int(profile.by_state.sum()), 1)
    text = f"{counted(flops, 'FLOP')}, or {rate:.3g} a PE and cycle, and {counted(size, 'byte')} of SRAM:"
    rows = [
        [name, *(f"{count:,}" for count in work.values())] for name, work in list(types.items())[:TOP_ROWS]
    ]
    return Part([text], ["operation", "elements", "FLOPs", "bytes"], rows, ["operation"])


def _latencies(profile: Profile) -> Part:
    rows = [
        [f"{n:,.1f}" if isinstance(n, float) else f"{n:,}" for n in vars(latency).values()]
        for latency in sorted(profile.latencies, key=lambda each: -each.held * each.wavelets)[:TOP_ROWS]
    ]
    headers = ["color", "wavelets", "mean", "held back", "median", "99%", "longest"]
    return Part(["Cycles that a wavelet takes from queue to queue:"], headers, rows)


def _causes(path: CriticalPath) -> Part:
    rows = [
        [_word(kind), CAUSES[kind], *_figures(path, {kind: cycles})] for kind, cycles in path.causes.items()
    ]
    pes = counted(int((path.by_pe > 0).sum()), "PE")
    text = f"The critical path takes {counted(path.cycles, 'cycle')}, and crosses {pes}:"
    return Part([text], ["kind", "cause", *_figure_headers(path)], rows, ["kind", "cause"])


def _word(kind: str) -> str:
    return kind.replace("_", " ")


def _path_lines(path: CriticalPath) -> Part:
    """The host's copies could crowd out the kernels' lines, so at most two of theirs are shown."""
    ranked = path.ranked_lines()
    copying = [source for source, causes in ranked if "copy" in causes]
    left_out = set(copying[2:])
    shown = [(source, causes) for source, causes in ranked if source not in left_out][:TOP_ROWS]
    rows = [
        [short_place(source), *_figures(path, causes), _word(next(iter(causes))), short_code(source)]
        for source, causes in shown
    ]
    covered = share(sum(sum(causes.values()) for _, causes in shown), path.cycles)
    headers = ["on the path", *_figure_headers(path), "mostly", "source"]
    return Part([f"These lines take {covered} of it:"], headers, rows, ["on the path", "mostly", "source"])


def _figure_headers(path: CriticalPath) -> list[str]:
    return ["cycles", "share", *["without\ncopies"] * ("copy" in path.causes)]


def _figures(path: CriticalPath, causes: dict[str, int]) -> list[str]:
    cycles = sum(causes.values())
    figures = [f"{cycles:,}", share(cycles, path.cycles)]
    if copies := path.causes.get("copy"):
        rest = cycles - causes.get("copy", 0)
        figures.append(share(rest, path.cycles - copies) if rest else "")
    return figures


def _advice(profile: Profile) -> Iterator[str]:
    yield "What would gain most:" if profile.advice else NO_ADVICE
    for number, advice in enumerate(profile.advice, 1):
        part = share(advice.gain, profile.cycles + profile.copy_cycles)
        if profile.copy_cycles and advice.kind != "host":
            part = f"{share(advice.gain, profile.cycles)} without copies"
        yield f"{number}. About {counted(advice.gain, 'cycle')} ({part}) at {short_place(advice.source)}"
        yield f"   {advice.finding}"
        yield f"   fix: {advice.change}"
        yield f"   next limit: {advice.then}"
