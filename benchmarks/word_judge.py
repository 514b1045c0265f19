"""The literature's scores, with accuracy by logistic regression on words; see docs/results.md. Needs scikit-learn.

word_judge.py CORPUS OUTPUTS [OUTPUTS ...]
"""

import argparse

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from fairseq_dlsm import Corpus, evaluate
from fairseq_dlsm.evaluation.metrics import joint


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus")
    parser.add_argument("outputs", nargs="+")
    args = parser.parse_args()
    corpus = Corpus.open(args.corpus)
    labelled = [(line, domain) for domain in corpus.domains for line in corpus.lines("train", domain)]
    words = TfidfVectorizer(token_pattern=r"\S+", ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    judge = make_pipeline(words, LogisticRegression(C=4, class_weight="balanced", max_iter=1000))
    judge.fit(*zip(*labelled, strict=True))
    for name, row in evaluate(corpus, args.outputs, metrics=["bleu", "self_bleu"]).rows.items():
        hits = [hit for (_, target), lines in row.outputs.items() for hit in judge.predict(lines) == target]
        accuracy, bleu = 100 * sum(hits) / len(hits), row.scores.get("bleu", row["self_bleu"])
        print(f"{name:24} joint {joint(accuracy, bleu):5.1f}  accuracy {accuracy:5.1f}  BLEU {bleu:5.1f}")


if __name__ == "__main__":
    main()
