"""Say how well each measure without references follows valid BLEU over a run's checkpoints; see docs/results.md.

checkpoint_choice.py RUN [RUN ...]

A RUN is a folder with a `train.log`. It must have been trained with references for valid, priors and
--valid-round-trip.
"""

import argparse
from pathlib import Path

from scipy.stats import spearmanr

from fairseq_dlsm.pipeline.running import LOG, read_records

MEASURES = ("elbo", "round_trip_bleu")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("runs", nargs="+")
    for run in parser.parse_args().runs:
        records = [record for record in read_records(Path(run, LOG)) if record["split"] == "valid"]
        bleu = [record["bleu"] for record in records]
        print(f"{run}: {len(records)} checkpoints, BLEU from {min(bleu):.1f} to {max(bleu):.1f}")
        for measure in MEASURES:
            values = [record[measure] for record in records]
            picked = bleu[values.index(max(values))]
            print(f"  {measure:16} rank correlation {spearmanr(values, bleu)[0]:5.2f}, picks BLEU {picked:.1f}")


if __name__ == "__main__":
    main()
