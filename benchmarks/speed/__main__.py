"""Our speed beside gretl and R, as ratios: python benchmarks/speed [PART ...]

docs/benchmarks.md says which peers each part needs. All data is synthetic.
"""

import sys
import warnings

import command
import effects
import families
import heckman
import margins
import panels
import reading
import scaling
import scoring

import pwyw_stats as pw
import reports

PARTS = {
    "command": command.rows,
    "reading": reading.rows,
    "large": heckman.large,
    "factor": heckman.factor,
    "families": families.rows,
    "designs": families.designs,
    "panels": panels.rows,
    "margins": margins.rows,
    "effects": effects.rows,
    "scoring": scoring.rows,
    "reports": reports.rows,
    "scaling": scaling.rows,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore", pw.PwywWarning)
    if unknown := set(sys.argv[1:]) - set(PARTS):
        sys.exit(f"No part is called {unknown.pop()}. They are {', '.join(PARTS)}.")
    print("| Work | Ours | Against | Ratio | Goal | Met |\n|---|---|---|---|---|---|")
    for name in sys.argv[1:] or PARTS:
        for row in PARTS[name]():
            print(row, flush=True)
