"""Rerun the paper's comparisons at an equal budget, and print them as Markdown tables.

    compare.py yelp CORPUS OUT        Tables 1, 4 and 5, and our additions
    compare.py decipher CORPUS OUT    parameter sharing (section 5.3) and the UNMT baseline

OUT is the folder of the set's recipe, which runs first if need be; its data and priors serve every row.
Run the command again to resume it.
"""

import argparse
import json
import subprocess
from pathlib import Path
from typing import Any, NamedTuple

import torch

from fairseq_dlsm import Corpus, Model, evaluate
from fairseq_dlsm.cli.main import log_to_stderr
from fairseq_dlsm.data.checkpoints import read_checkpoint
from fairseq_dlsm.loading.transferrer import Transferrer
from fairseq_dlsm.pipeline import running
from fairseq_dlsm.pipeline.commands import Training
from fairseq_dlsm.pipeline.presets import NOISE
from fairseq_dlsm.pipeline.workspace import write_json


class Row(NamedTuple):
    label: str
    flags: str = ""
    start: str = "substitution"


class Study(NamedTuple):
    """Every row goes on from a start, which trains on self-reconstruction alone."""

    common: str
    starts: dict[str, str]
    rows: dict[str, Row]
    tables: dict[str, list[str]]
    metrics: list[str]
    directions: int


STUDIES = {
    "yelp": Study(
        common="--kl-weight 0.1",
        starts={"substitution": "--substitute", "copying": ""},
        rows={
            "elbo": Row("ELBO: greedy latents, stop-gradient, Gumbel KL"),
            "unmt": Row("UNMT", "--objective unmt"),
            "bt_nll": Row("BT+NLL", "--objective bt_nll"),
            "sample": Row("sampled latents", "--latent sample"),
            "gumbel": Row("Gumbel softmax", "--reconstruction-gradient gumbel"),
            "reinforce": Row("REINFORCE", "--reconstruction-gradient reinforce"),
            "copying": Row("ELBO from the paper's start, which copies", start="copying"),
            "exact": Row("exact KL", "--kl-estimator exact"),
            "floor": Row("exact KL, alpha held at 0.7", "--kl-estimator exact --alpha-floor 0.7"),
        },
        tables={
            "Table 1: objectives": ["unmt", "bt_nll", "elbo"],
            "Table 4: latents": ["sample", "elbo"],
            "Table 5: gradients of reconstruction": ["gumbel", "reinforce", "elbo"],
            "Our additions": ["copying", "elbo", "exact", "floor"],
        },
        metrics=["accuracy", "bleu", "self_bleu", "joint", "perplexity"],
        directions=2,
    ),
    "decipher": Study(
        common="--kl-weight 0.03 --kl-estimator exact",
        starts={
            "substitution": "--substitute --lexicon {lexicon}",
            "untied": "--substitute --lexicon {lexicon} --untie-directions",
            "noise": NOISE,
            "untied_noise": f"{NOISE} --untie-directions",
        },
        rows={
            "elbo": Row("ELBO from the lexicon"),
            "untied": Row("the same, untied", start="untied"),
            "unmt": Row("UNMT from the lexicon", "--objective unmt"),
            "noise": Row("ELBO from denoising alone, as in the paper", start="noise"),
            "untied_noise": Row("the same, untied", start="untied_noise"),
            "unmt_noise": Row("UNMT from denoising alone", "--objective unmt", start="noise"),
        },
        tables={"Parameter sharing and UNMT": ["elbo", "untied", "unmt", "noise", "untied_noise", "unmt_noise"]},
        metrics=["bleu"],
        directions=1,
    ),
}


def train(out: Path, name: str, updates: int, flags: list[str]) -> Path:
    """Train the light network, and give the folder of its checkpoint. Test is validated on only to report its ELBO."""
    work, folder = out / "model" / "work", out / "compare" / name
    common = (
        "--task latent_style_transfer --arch dlsm_light --criterion elbo --optimizer adam --batch-size 64 "
        f"--lr-scheduler polynomial_decay --warmup-updates 10 --total-num-update {updates} --max-update {updates} "
        "--clip-norm 1 --save-interval-updates 1000 --no-epoch-checkpoints --valid-subset test --valid-sentences 500 "
        "--distributed-world-size 1 --num-workers 0 --log-format json --log-interval 25 --user-dir fairseq_dlsm"
    )
    places = ["--save-dir", str(folder), "--priors", str(work / "priors" / "{domain}" / "checkpoint_best.pt")]
    running.run(Training(name, folder, [str(work / "data"), *common.split(), *places, *flags], updates))
    return folder


def measure(args: argparse.Namespace, study: Study, name: str, corpus: Corpus) -> dict[str, Any]:
    """Train one row unless that is done, and score its greedy output on the test set."""
    row, result = study.rows[name], args.out / "compare" / name / "scores.json"
    if not result.exists():
        lexicon = args.out / "model" / "lexicon.json"
        flags = [word.format(lexicon=lexicon) for word in f"{study.common} {study.starts[row.start]}".split()]
        first = ["--lr", "0.004", "--start-updates", str(args.start_updates), "--disable-validation"]
        start = train(args.out, f"start_{row.start}", args.start_updates, flags + first) / "checkpoint_last.pt"
        flags += ["--finetune-from-model", str(start), "--lr", "0.002", "--anneal-updates", str(args.updates // 2)]
        folder = train(args.out, name, args.updates, flags + row.flags.split())
        device = "cuda" if torch.cuda.is_available() else "cpu"
        model = Model(Transferrer(read_checkpoint(folder / "checkpoint_last.pt"), args.out / "model", device))
        elbo = [record["elbo"] for record in running.read_records(folder / running.LOG) if "elbo" in record][-1]
        write_json(result, {"elbo": elbo, **score(model, corpus, study, strength=0, beam=1)})
    return json.loads(result.read_text(encoding="utf-8"))


def score(model: Model, corpus: Corpus, study: Study, **decoding: Any) -> dict[str, float]:
    """The study's metrics of a model on the test set."""
    pairs = [tuple(corpus.domains), tuple(reversed(corpus.domains))][: study.directions]
    outputs = {(old, new): model.transfer(corpus.lines("test", old), new, **decoding) for old, new in pairs}
    return dict(evaluate(corpus, {"row": outputs}, metrics=study.metrics)["row"].scores)


def print_table(title: str, rows: list[tuple[str, dict[str, float]]]) -> None:
    """A Markdown table."""
    columns = list(rows[0][1])
    print(f"\n**{title}**\n\n| | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for label, scores in rows:
        figures = (f"{scores[column]:.{2 if column == 'elbo' else 1}f}" for column in columns)
        print(f"| {label} | {' | '.join(figures)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("corpus", type=Path, metavar="CORPUS")
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("--start-updates", type=int, default=400, help="updates of each start (default: 400)")
    parser.add_argument("--updates", type=int, default=150, help="updates of each row after it (default: 150)")
    args = parser.parse_args()
    log_to_stderr()
    budget, record = (
        {"start_updates": args.start_updates, "updates": args.updates},
        args.out / "compare" / "budget.json",
    )
    if record.exists() and json.loads(record.read_text(encoding="utf-8")) != budget:
        parser.error(f"{record.parent} holds runs of another budget; repeat that budget, or move the folder away")
    if not (args.out / "model" / "model.json").exists():
        recipe = Path(__file__).parents[1] / "examples" / args.study / "run.sh"
        subprocess.run([recipe, args.corpus, args.out], check=True)
    record.parent.mkdir(exist_ok=True)
    write_json(record, budget)
    study, corpus = STUDIES[args.study], Corpus.open(args.corpus)
    scores = {name: measure(args, study, name, corpus) for name in study.rows}
    print(f"Each row: dlsm_light, {args.start_updates} updates of its start, then {args.updates} of its objective.")
    print("The start is that of --substitute, unless the row names another.")
    for title, names in study.tables.items():
        print_table(title, [(study.rows[name].label, scores[name]) for name in names])


if __name__ == "__main__":
    main()
