"""Step times of the nine jobs under stock PyTorch and under Shunt."""

import argparse
from collections import Counter
from pathlib import Path
from statistics import geometric_mean

from arms import Worker

JOBS = ["gpt2", "bert", "t5", "llama", "llama_lora", "vit", "swin", "convnext", "mixer"]
WORKER = str(Path(__file__).with_name("training_worker.py"))


def print_profile(arm: str, kernels: dict[str, float], rows: int) -> None:
    print(f"    {arm}: {sum(kernels.values()):.1f} ms in kernels")
    for name, ms in Counter(kernels).most_common(rows):
        print(f"    {ms:7.2f} {name.replace('at::native::', '')[:200]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS)
    parser.add_argument("--arms", nargs="+", default=["stock", "exact", "on"])
    parser.add_argument("--steps", type=int, default=8, help="timed steps, after the warm-up")
    parser.add_argument("--profile", type=int, default=0, metavar="N", help="list N top kernels")
    parser.add_argument("--here", action="store_true", help="in this process, as a plain job")
    options = parser.parse_args()
    if options.here:
        from training_worker import measure

        for job in options.jobs:
            print(f"{job}: {measure(job, options.steps)['ms']:.1f} ms a step")
        return

    workers = [Worker(WORKER, arm) for arm in options.arms]
    print(f"Median step in ms, and speed-up over {options.arms[0]}")
    print(f"{'':12}" + "".join(f"{arm:>17}" for arm in options.arms))
    speedups = []
    for job in options.jobs:
        results = [w.ask(job=job, steps=options.steps, profile=options.profile) for w in workers]
        speedups.append([results[0]["ms"] / result["ms"] for result in results])
        cells = (f"{r['ms']:10.1f} {s:5.3f}x" for r, s in zip(results, speedups[-1], strict=True))
        print(f"{job:12}" + "".join(cells), flush=True)
        for arm, result in zip(options.arms, results, strict=True):
            if options.profile:
                print_profile(arm, result["kernels"], options.profile)
    means = (geometric_mean(arm) for arm in zip(*speedups, strict=True))
    print(f"{'geomean':12}" + "".join(f"{mean:16.3f}x" for mean in means))
    print(f"on {results[0]['card']}")
    for worker in workers:
        worker.close()


if __name__ == "__main__":
    main()
