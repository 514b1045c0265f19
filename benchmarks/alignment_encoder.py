"""The aligner with an encoder, against the encoder alone and against SimAlign; see docs/alignment.md.

    alignment_encoder.py SOURCE TARGET GOLD [--encoder-pairs N] [--simalign]

The gold links are those of the first pairs. The model trains on all pairs, of which the encoder reads a sample, and
then aligns the gold pairs with the encoder. With --simalign, both train and align on the gold pairs alone, timed.
"""

import argparse
import time

import numpy as np
import torch

from fairseq_dlsm.alignment import Aligner, Settings
from fairseq_dlsm.alignment.encoder import LAYERS, Encoder
from fairseq_dlsm.alignment.evidence import softmaxes
from fairseq_dlsm.alignment.links import read_links
from fairseq_dlsm.alignment.reading import read_pairs, tokens
from fairseq_dlsm.alignment.scoring import score
from fairseq_dlsm.alignment.settings import ENCODER


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("source", "target", "gold"):
        parser.add_argument(name)
    parser.add_argument("--encoder-pairs", type=int, default=Settings.encoder_pairs)
    parser.add_argument("--simalign", action="store_true", help="needs pip install simalign")
    args = parser.parse_args()
    torch.set_num_threads(1)
    gold = read_links(args.gold)
    pairs = [(tokens(source), tokens(target)) for source, target in read_pairs(args.source, args.target)]
    tested = pairs[: len(gold)]

    matrices = (sum(softmaxes(cosines)) > 1 for cosines in Encoder(ENCODER).cosines(tested))
    print("the encoder alone:", score((map(tuple, np.argwhere(matrix).tolist()) for matrix in matrices), gold))
    start = time.process_time()
    settings = Settings(encoder=ENCODER, encoder_pairs=args.encoder_pairs)
    aligner = Aligner.train(tested if args.simalign else pairs, settings, threads=1)
    aligner.encoder_pairs = len(tested)
    found = score((alignment.links for alignment in aligner.align_all(tested)), gold)
    print(f"dlsm align --encoder: {found}  CPU seconds {time.process_time() - start:.1f}")
    if args.simalign:
        from simalign import SentenceAligner

        start = time.process_time()
        peer = SentenceAligner(ENCODER, token_type="bpe", matching_methods="ai", layer=LAYERS[ENCODER])
        answers = [peer.get_word_aligns(*pair) for pair in tested]
        for method in answers[0]:
            found = score((answer[method] for answer in answers), gold)
            print(f"SimAlign, {method}: {found}  CPU seconds {time.process_time() - start:.1f}")


if __name__ == "__main__":
    main()
