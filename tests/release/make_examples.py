"""Make `0.1/`: a small example of each format that release 0.1 stores, what it made of them, and its names and flags.

    git worktree add /tmp/release 361aa60
    python tests/release/make_examples.py /tmp/release

The files are evidence of what users have, so they are never made again to suit a change.
"""

import dataclasses
import functools
import itertools
import json
import os
import shutil
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
SCRATCH = Path("/tmp/example")  # Checkpoints record where their priors were.
MODEL = "--embed-dim 16 --hidden-dim 16 --batch-size 16 --lr 0.02"
PRIOR = "--arch lstm_lm --decoder-embed-dim 8 --decoder-hidden-size 8 --decoder-out-embed-dim 8 --clip-norm 1"
PLUGIN = "--user-dir fairseq_dlsm --cpu --num-workers 0"
FOODS = {"soup": "Suppe", "bread": "Brot", "fish": "Fisch", "rice": "Reis", "cake": "Kuchen", "tea": "Tee"}
VERBS = {"was": "war", "is": "ist", "looked": "schien", "stayed": "blieb"}
TYPED = "The soup was awful.\nOur tea is awful.\n"


def enter(release, then=None):
    """Runs first in each process. Without it, --user-dir would import the installed package."""
    import probes

    import fairseq_dlsm
    from fairseq_dlsm.pipeline.presets import PRESETS

    assert Path(fairseq_dlsm.__file__).is_relative_to(release), fairseq_dlsm.__file__
    PRESETS["light"] = dataclasses.replace(PRESETS["light"], prior=PRIOR)  # No flag makes the priors small.
    (then or probes.fork_trainers)()


def write_texts():
    from toy_styles import write_lines

    plots = list(itertools.product(("The", "Our"), FOODS, VERBS))
    for domain, word in (("glad", "great"), ("sad", "awful")):
        lines = [f"{start} {food} {verb} {word}." for start, food, verb in plots]
        write_lines(SCRATCH / "corpus" / f"train.{domain}", lines)
        write_lines(SCRATCH / "corpus" / f"valid.{domain}", lines[::9])
        write_lines(SCRATCH / "corpus" / f"test.{domain}", [lines[0], f"Zoë's tea is {word}."])
    write_lines(SCRATCH / "corpus" / "test.sad-glad.ref0", ["The soup was great.", "Zoë's tea is great."])
    pairs = [(f"{food} {verb}", f"{VERBS[verb]} {FOODS[food]}") for food, verb in itertools.product(FOODS, VERBS)]
    write_lines(SCRATCH / "bitext.txt", [" ||| ".join(pair) for pair in [*pairs, *FOODS.items(), *VERBS.items()]])


def main(release):
    sys.path[:0] = [str(release), str(release / "tests"), str(HERE.parent)]
    os.environ["PYTHONPATH"] = os.pathsep.join(sys.path[:3])
    import forked
    import probes
    import release_surface

    def run(*parts, then=None, stdin=""):
        return forked.run(*parts, cwd=SCRATCH, stdin=stdin, before=functools.partial(enter, release, then))

    assert Path(release_surface.fairseq_dlsm.__file__).is_relative_to(release)
    SCRATCH.mkdir()
    write_texts()
    fit = ["dlsm fit corpus --preset light --prior-updates 300", [f"--train-flags={MODEL}"]]
    run(*fit, "--out model --updates 150").ok()
    assert run(*fit, "--out unfinished --updates 10", then=functools.partial(probes.kill_fit_at, 5)).status == -9
    run("dlsm prepare corpus --out data").ok()
    run("dlsm lexicon data --out lexicon.json").ok()
    task = f"data {PLUGIN} --task latent_style_transfer"
    train = "--criterion elbo --arch dlsm_lstm --embed-dim 8 --hidden-dim 8 --optimizer adam --lr 0.03 --kl-weight 0"
    run(
        "fairseq-train", task, train, "--batch-size 16 --max-update 60 --no-epoch-checkpoints --lexicon lexicon.json"
    ).ok()
    (SCRATCH / "checkpoints" / "checkpoint_last.pt").rename(SCRATCH / "checkpoint.pt")
    run("dlsm align bitext.txt --save aligner.npz").ok()
    generate = ["fairseq-generate", task, "--path checkpoint.pt --target-domain glad --beam 1"]
    generated = run(*generate).ok()
    outputs = {
        "transfer": run("dlsm transfer model --to glad", stdin=TYPED).ok().out,
        "generate": generated.best(),
        "word_scores": generated.best("P"),
        "lexicon": run("dlsm lexicon lexicon.json").ok().out,
        "align": run("dlsm align bitext.txt --model aligner.npz").ok().out,
    }
    (SCRATCH / "outputs.json").write_text(json.dumps(outputs, indent=1) + "\n")
    (SCRATCH / "names.txt").write_text("".join(f"{line}\n" for line in release_surface.names()))
    (SCRATCH / "flags.txt").write_text("".join(f"{line}\n" for line in release_surface.flags()))

    # What nothing reads again is left out: copies of checkpoints, the priors' logs, and the finished model's work.
    for folder in ("checkpoints", "model/work", "unfinished/work/tensorboard"):
        shutil.rmtree(SCRATCH / folder)
    for pattern in ("**/checkpoint_[0-9]*.pt", "priors/*/checkpoint_last.pt", "priors/*/train.log"):
        for path in list((SCRATCH / "unfinished" / "work").glob(pattern)):
            path.unlink()
    log = SCRATCH / "unfinished" / "work" / "checkpoints" / "train.log"  # Its warnings name files of this machine.
    log.write_text("".join(line for line in log.read_text().splitlines(keepends=True) if " | INFO | " in line))
    shutil.move(SCRATCH, HERE / "0.1")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
