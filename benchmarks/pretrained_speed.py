"""Time a pretrained model against the same work done plainly with transformers in fp32; see docs/speed.md.

pretrained_speed.py MODEL SENTENCES --to DOMAIN
"""

import argparse
import json
import resource
from pathlib import Path
from typing import Any

import torch
from workload import race

from fairseq_dlsm import load
from fairseq_dlsm.backbones.allocator import keep_memory
from fairseq_dlsm.backbones.precision import has_bfloat16
from fairseq_dlsm.models.checkpoints import read_weights
from fairseq_dlsm.models.latent import rollout
from fairseq_dlsm.models.latent.objective import Objective, self_reconstruction_loss
from fairseq_dlsm.models.latent.sentences import PAD, Sentences
from fairseq_dlsm.models.pretrained_network import PretrainedTransducer
from fairseq_dlsm.models.stored_state import StoredState


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("sentences", type=Path)
    parser.add_argument("--to", required=True)
    args = parser.parse_args()
    torch.set_num_threads(1)
    keep_memory()
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    lines = sorted(args.sentences.read_text(encoding="utf-8").splitlines()[:96], key=len)
    model = load(args.model, device.type)
    model.transfer(lines, args.to)
    figures = {"transfer_gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6}
    proposer: Any = model.rewriter.chooser.proposer
    ours, parts, target = proposer.searcher.network, proposer.parts, model.domains.index(args.to)
    symbols = StoredState.from_checkpoint(read_weights(args.model / "model.pt")["task_state"]).symbols

    def fresh() -> PretrainedTransducer:
        return PretrainedTransducer(*parts.open("base"), symbols, len(model.domains), 16, ours.head).to(device)

    def batches(size: int) -> list[Any]:
        rows = (parts.speller.batch(map(str.split, lines[at : at + size]), device) for at in range(0, 96, size))
        return [Sentences.of(tokens, tokens.new_full((len(tokens),), target)) for tokens in rows]

    plain, trained = fresh(), fresh()

    def base_inputs(x: Sentences) -> dict[str, torch.Tensor]:
        ids = torch.cat([x.tokens.new_tensor(plain.source_start).expand(len(x.tokens), -1), plain.rows[x.tokens]], 1)
        return {"input_ids": ids, "attention_mask": ids != plain.rows[PAD]}

    @torch.no_grad()
    def greedy(x: Sentences) -> None:
        rollout.rollout(ours.start(ours.encode(x), x.domain, True), x.domain, x.lengths + 2, rollout.greedy)

    def plain_update(x: Sentences) -> None:
        inputs = base_inputs(x)
        plain.base(**inputs, labels=inputs["input_ids"].masked_fill(~inputs["attention_mask"], -100)).loss.backward()

    def update(x: Sentences) -> None:
        with torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device)):
            loss = self_reconstruction_loss(trained, x, x, Objective()).loss
        loss.backward()

    def generate(x: Sentences) -> None:
        plain.base.generate(**base_inputs(x), num_beams=1, no_repeat_ngram_size=0, max_new_tokens=x.tokens.size(1) + 3)

    if has_bfloat16(device):
        trained.use_bfloat16()
    updates = race(device, {"plain": plain_update, "ours": update}, batches(12))
    plain.merge_adapters()
    searches = race(device, {"plain": generate, "ours": greedy}, batches(32))
    figures |= {
        "update_speedup": updates["plain"] / updates["ours"],
        "greedy_speedup": searches["plain"] / searches["ours"],
    }
    print(json.dumps({name: round(value, 2) for name, value in figures.items()}))


if __name__ == "__main__":
    main()
