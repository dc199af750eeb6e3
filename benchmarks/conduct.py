"""How soon a server finds out a simulated guesser, or a change. See docs/evaluation/annotators.md.

python benchmarks/conduct.py --runs 8
"""

import argparse

import numpy as np
import pandas as pd

from crowdwise.experiments.conduct import watched

EACH, HONEST = 160, np.linspace(0.6, 0.95, 8)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=8)
    runs, rows = parser.parse_args().runs, {}
    care = {f"honest-{k}": lambda given, own=own: own for k, own in enumerate(HONEST)}
    care |= {"clicker": lambda given: 0.0, "turns": lambda given: 0.85 * (given < EACH // 2)}
    for items, classes in [(500, 2), (500, 4), (500, 0), (3000, 2), (3000, 4)]:
        found = [watched(care, EACH, items, classes, seed) for seed in range(runs)]
        paused = np.array([one.paused.get("clicker", 999) for one in found])
        late = np.array([one.changed.get("turns", one.paused.get("turns", 999)) - EACH // 2 for one in found])
        rows[items, classes] = {
            "clicker, median": np.median(paused),
            "within 40": np.mean(paused <= 40),
            "change, median": np.median(late),
            "within 60": np.mean((late > 0) & (late <= 60)),
            "honest paused": sum("honest" in name for one in found for name in one.paused),
            "honest alerts": sum("honest" in name for one in found for name in one.changed),
            "honest": runs * len(HONEST),
        }
    print(pd.DataFrame(rows).T.round(2).to_string())
