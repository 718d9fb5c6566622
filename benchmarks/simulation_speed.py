"""The paper's grid on a scripted server with 200 ms latency: python benchmarks/simulation_speed.py"""

import re
import resource
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import pwyw_simulate as sim
from pwyw_stats.studies.example import example_files

LATENCY, CONCURRENCY = 0.2, 64
SERVER = Path(__file__).parent.parent / "tests" / "scripted_server.py"


def measure(folder: Path, url: str, limit: int | None) -> None:
    for name, content in example_files().items():
        (folder / name).write_bytes(content)
    file = folder / "experiment.toml"
    text = re.sub(r'base_url = ".*"', f'base_url = "{url}"', file.read_text("utf-8"))
    file.write_text(
        re.sub(r"spending_cap = .*", "", text.replace("concurrency = 16", f"concurrency = {CONCURRENCY}"))
    )
    peaks, done = [], threading.Event()

    def watch() -> None:
        while not done.wait(1):
            peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)

    threading.Thread(target=watch, daemon=True).start()
    start = time.perf_counter()
    outcome = sim.run(sim.load_experiment(file), folder / "out", limit=limit)
    rate = outcome.calls / (time.perf_counter() - start)
    done.set()
    print(f"{outcome.calls:,} calls at {rate:.0f} a second: {rate * LATENCY / CONCURRENCY:.0%} of the ideal")
    print(
        "peak MiB after each quarter:",
        *(f"{peaks[len(peaks) * quarter // 4 - 1]:.0f}" for quarter in (1, 2, 3, 4)),
    )
    start = time.process_time()
    sim.plan(sim.load_experiment(file), limit=limit)
    planned = time.process_time()
    sim.run(sim.load_experiment(file), folder / "out", limit=limit)
    print(f"CPU seconds to plan: {planned - start:.1f}; to resume: {time.process_time() - planned:.1f}")


if __name__ == "__main__":
    command = [sys.executable, str(SERVER), str(LATENCY)]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server,
        tempfile.TemporaryDirectory() as scratch,
    ):
        try:
            measure(
                Path(scratch), server.stdout.readline().strip(), int(sys.argv[1]) if sys.argv[1:] else None
            )
        finally:
            server.kill()
