"""A benchmark's rates and ratios."""

import os

from load.bench import FORMAT_VERSION, RATIOS, REMARKS, Bench
from synclab.render.folder import Conclusion


def report_bench(bench: Bench, stack: str, versions: dict[str, str]) -> Conclusion:
    keys = {
        "version": FORMAT_VERSION,
        **{ratio: bench.ratio(ratio) for ratio in RATIOS},
        "parts": {
            each.value: {
                "rate": bench.rate(each),
                "rate_with_making": bench.rate_with_making(each),
                "peak_rss_mb": bench.peak_rss_mb(each),
                "samples": samples,
            }
            for each, samples in bench.samples.items()
        },
        "failure": bench.failure or None,
        "stack": stack,
        "versions": versions,
        "cores": os.cpu_count(),
    }
    lines = []
    for part, samples in bench.samples.items():
        if rates := [sample.rate for sample in samples]:
            memory = f", sync at most {peak:.0f} MB" if (peak := bench.peak_rss_mb(part)) else ""
            spread = f"{min(rates):,.0f} to {max(rates):,.0f}; {samples[0].events:,} events{memory}"
            lines.append(f"{part:<32}{bench.rate(part):>9,.0f} events/s  ({spread})")
            if whole := bench.rate_with_making(part):
                lines.append(f"{'  with making its events':<32}{whole:>9,.0f} events/s")
    for name, (_, _, least) in RATIOS.items():
        if (ratio := bench.ratio(name)) is not None:
            goal = f" {'is below' if bench.falls_short(name) else 'reaches'} {least:g}" if least else ""
            remark = f"  ({REMARKS[name]})" if name in REMARKS else ""
            lines.append(f"{name:<32}{ratio:>9.3f}{goal}{remark}")
    lines.append(": ".join(filter(None, (bench.verdict.upper(), bench.failure))))
    return Conclusion(bench.verdict, keys, "\n".join(lines))
