"""Make `ef87082/`: a small example of each format that this commit stores, and what it made of them.

    git worktree add /tmp/release ef87082
    python tests/release/make_examples.py /tmp/release

`0.1/` is the same for commit 361aa60, and was made by this script as it stands in ef87082. The files are evidence of
what users have, so they are never made again to suit a change.
"""

import dataclasses
import functools
import itertools
import json
import os
import shutil
import signal
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
SCRATCH = Path("/tmp/example")  # Checkpoints record where their priors were.
PRIOR = "--arch lstm_lm --decoder-embed-dim 8 --decoder-hidden-size 8 --decoder-out-embed-dim 8 --clip-norm 1"
PLUGIN = "--user-dir fairseq_dlsm --cpu --num-workers 0"
LIGHT = [
    "dlsm fit corpus --preset light --prior-updates 300",
    ["--train-flags=--embed-dim 16 --hidden-dim 16 --batch-size 16 --lr 0.02"],
]
TAUGHT = [
    "dlsm fit corpus --preset pretrained --updates 4 --teacher tiny/teacher --describe sad=gloomy",
    "--base tiny/bart --embedder tiny/bert --sentence-prior tiny/llama",
    ["--train-flags=--adapter-rank 2 --start-updates 3"],
]
FOODS = ("soup", "bread", "fish", "rice", "cake", "tea")
VERBS = ("was", "is", "looked", "stayed")
TYPED = "The soup was awful.\nOur tea is awful.\n"
MENU = (
    "\ufeff# The menu\r\n\r\nThe soup was **awful**. The [awful tea](awful.md) is\r\nhot.\r\n\r\n"
    "- Run `awful` for an awful pie.\r\n- The rice was awful.\r\n- Zoë's cake was awful.\r\n"
    "- The fish was awful.\r\n- We left.\r\n"
)
DUMP = """async () => {
  const answer = (request) => new Promise((resolve) => (request.onsuccess = () => resolve(request.result)));
  const database = await answer(indexedDB.open("dlsm"));
  const stores = {};
  for (const name of database.objectStoreNames) {
    const store = database.transaction(name).objectStore(name);
    stores[name] = { keyPath: store.keyPath, records: await answer(store.getAll()) };
  }
  return { localStorage: { ...localStorage }, name: database.name, version: database.version, stores };
}"""


def enter(release, then=None):
    """Runs first in each process. Without it, --user-dir would import the installed package."""
    import probes

    import fairseq_dlsm
    from fairseq_dlsm.pipeline.presets import PRESETS
    from fairseq_dlsm.pipeline.teaching import asking

    assert Path(fairseq_dlsm.__file__).is_relative_to(release), fairseq_dlsm.__file__
    PRESETS["light"] = dataclasses.replace(PRESETS["light"], prior=PRIOR)  # No flag makes the priors small.
    asking.Teacher.open = lambda *_: teach
    (then or probes.fork_trainers)()


def teach(texts, source, _):
    """A random network writes nothing that a fit would keep."""
    return [text.replace(*(("great", "awful") if source == "glad" else ("awful", "great"))) for text in texts]


def die_after_teaching():
    from fairseq_dlsm.pipeline import fit

    fit.prepare = lambda *_: os.kill(os.getpid(), signal.SIGKILL)


def write_texts():
    from toy_bitext import toy_bitext
    from toy_styles import write_lines

    plots = list(itertools.product(("The", "Our"), FOODS, VERBS))
    for domain, word in (("glad", "great"), ("sad", "awful")):
        lines = [f"{start} {food} {verb} {word}." for start, food, verb in plots]
        write_lines(SCRATCH / "corpus" / f"train.{domain}", lines)
        write_lines(SCRATCH / "corpus" / f"valid.{domain}", lines[::9])
        write_lines(SCRATCH / "corpus" / f"test.{domain}", [lines[0], f"Zoë's tea is {word}."])
    write_lines(SCRATCH / "corpus" / "test.sad-glad.ref0", ["The soup was great.", "Zoë's tea is great."])
    write_lines(SCRATCH / "bitext.txt", [" ||| ".join(pair) for pair in toy_bitext(60).pairs])


def write_hub():
    """Tiny random networks, laid out as Hugging Face's cache is."""
    import tiny_pretrained

    lines = [line for path in sorted(SCRATCH.glob("corpus/train.*")) for line in path.read_text().splitlines()]
    for family in ("bart", "bert", "llama"):
        folder, revision = SCRATCH / "hub" / f"models--tiny--{family}", "1" * 40
        tiny_pretrained.write(folder / "snapshots" / revision, family, lines, positions=64)
        (folder / "refs").mkdir()
        (folder / "refs" / "main").write_text(revision)


def write_reviews():
    """Two reviews in a real browser. That of the Markdown has a sentence in every state."""
    from playwright.sync_api import expect, sync_playwright
    from stand_in import StandIn, serving

    from fairseq_dlsm.rewriting.result import Result

    class Known(StandIn):
        domains = ["glad", "sad"]

        def result(self, source, /, **_):
            text = source.replace("awful", "great")
            if "fish" in source:
                return Result(source, source, False, 0.1, "it is doubtful", text)
            others = (source.replace("awful", "fine"),) * (text != source)
            return Result(source, text, text != source, 0.9, alternatives=others)

    def press(key, *status):
        page.keyboard.press(key)
        expect(page.locator("#status")).to_have_text("{} to review · {} accepted · {} rejected".format(*status))

    def download(button):
        with page.expect_download() as event:
            page.get_by_role("button", name=button).click()
        event.value.save_as(SCRATCH / "review" / event.value.suggested_filename)

    with serving(Known()) as address, sync_playwright() as playwright:
        expect.set_options(timeout=60_000)
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(address)
        expect(page.locator("#start")).to_be_visible()
        page.set_input_files("#file", {"name": "menu.md", "mimeType": "text/plain", "buffer": MENU.encode()})
        expect(page.locator("#text ins")).to_have_count(5)
        press("a", 4, 1, 0)
        press("1", 3, 2, 0)
        page.keyboard.press("e")
        page.fill("#correction", "Run `awful` for a great pie.")
        press("Enter", 2, 3, 0)
        press("r", 1, 3, 1)
        download("Download document")
        download("Download pairs")

        page.goto(address)
        expect(page.locator("#start")).to_be_visible()
        table = b"id;body\n1;So awful.\n2;Also awful.\n"
        page.set_input_files("#file", {"name": "notes.csv", "mimeType": "text/plain", "buffer": table})
        page.get_by_label("Which column").select_option("body")
        page.get_by_role("button", name="Rewrite this column").click()
        expect(page.locator("#text ins")).to_have_count(2)
        press("a", 1, 1, 0)
        download("Download document")
        page.get_by_label("Doubtful first").check()
        (SCRATCH / "review" / "browser.json").write_text(json.dumps(page.evaluate(DUMP), indent=1) + "\n")


def tidy():
    """What nothing reads again is left out: copies of checkpoints, TensorBoard's files and the priors' logs."""
    for folder in [SCRATCH / "checkpoints", *SCRATCH.glob("*/work/tensorboard")]:
        shutil.rmtree(folder)
    for pattern in ("**/checkpoint_[0-9]*.pt", "priors/*/checkpoint_last.pt", "priors/*/train.log"):
        for path in list(SCRATCH.glob(f"*/work/{pattern}")):
            path.unlink()
    for log in SCRATCH.glob("*/work/checkpoints/train.log"):  # Its warnings name the files of the installation.
        log.write_text("".join(line for line in log.read_text().splitlines(keepends=True) if " | INFO | " in line))


def main(release):
    sys.path[:0] = [str(release), str(release / "tests")]
    os.environ |= {"PYTHONPATH": os.pathsep.join(sys.path[:2]), "HF_HUB_OFFLINE": "1"}
    os.environ["HF_HUB_CACHE"] = str(SCRATCH / "hub")
    import forked
    import probes

    def run(*parts, then=None, stdin=""):
        return forked.run(*parts, cwd=SCRATCH, stdin=stdin, before=functools.partial(enter, release, then))

    SCRATCH.mkdir()
    write_texts()
    write_hub()
    write_reviews()
    run(*TAUGHT, "--out pretrained").ok()
    assert run(*TAUGHT, "--out taught", then=die_after_teaching).status == -9
    run(*LIGHT, "--out model --updates 150").ok()
    assert run(*LIGHT, "--out unfinished --updates 10", then=functools.partial(probes.kill_fit_at, 5)).status == -9
    run("dlsm prepare corpus --pairs review/menu.pairs.jsonl --out data").ok()
    run("dlsm lexicon data --out lexicon.json").ok()
    task = f"data {PLUGIN} --task latent_style_transfer"
    train = "--criterion elbo --arch dlsm_lstm --embed-dim 8 --hidden-dim 8 --optimizer adam --lr 0.03 --kl-weight 0"
    train += " --batch-size 16 --max-update 60 --no-epoch-checkpoints --lexicon lexicon.json"
    run("fairseq-train", task, train).ok()
    (SCRATCH / "checkpoints" / "checkpoint_last.pt").rename(SCRATCH / "checkpoint.pt")
    run("dlsm align bitext.txt --save aligner.npz").ok()
    generated = run("fairseq-generate", task, "--path checkpoint.pt --target-domain glad --beam 1").ok()
    scored = "--path pretrained/model.pt --target-domain glad --score-reference"
    outputs = {
        "transfer": run("dlsm transfer model --to glad", stdin=TYPED).ok().out,
        "generate": generated.best(),
        "word_scores": generated.best("P"),
        "pretrained_word_scores": run("fairseq-generate pretrained/work/" + task, scored).ok().best("P"),
        "lexicon": run("dlsm lexicon lexicon.json").ok().out,
        "align": run("dlsm align bitext.txt --model aligner.npz").ok().out,
    }
    (SCRATCH / "outputs.json").write_text(json.dumps(outputs, indent=1) + "\n")
    tidy()
    shutil.move(SCRATCH, HERE / "ef87082")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
